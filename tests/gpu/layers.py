"""Holding a layer on a GPU against the CPU, with its gradients."""

import numpy as np
from floats import F64, assert_near, noise, with_gradients


def channels_last(x):
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)


def assert_rounds_to(actual, exact):
    """Within some roundings of the largest element. A 16-bit float may pass through others."""
    finite = abs(exact[np.isfinite(exact)])
    ulps = 1 << 16 if actual.itemsize == 2 else 64
    assert_near(actual, exact, ulps, max(finite.max(initial=0), 1e-3))


def widened(inputs):
    return [x if x is None or x.dtype.kind in "bi" else x.astype(F64) for x in inputs]


def assert_as_cpu(gpu, reference, op, *inputs, **attributes):
    exact = reference.call(op, *widened(inputs), **attributes).numpy()
    assert_rounds_to(gpu.call(op, *inputs, **attributes).numpy(), exact)


def assert_gradients_as_cpu(gpu, reference, op, *inputs, **attributes):
    """The result, and the gradient by each floating input."""
    shape = reference.call(op, *inputs, **attributes).numpy().shape
    gradient = noise(*shape, dtype=inputs[0].dtype, seed=9)
    exact = with_gradients(reference, op, *widened(inputs), gradient=gradient, **attributes)
    actual = with_gradients(gpu, op, *inputs, gradient=gradient, **attributes)
    for own, expected in zip(actual, exact, strict=True):
        assert_rounds_to(own, expected)
