"""The kernels that give each row a team of threads: part of a warp, several warps or a block."""

import numpy as np
import pytest
from floats import F16, F32, assert_near, log_softmax, noise
from layers import assert_gradients_as_cpu

# The last two are too long for a team's registers.
SHAPES = [(101, 10), (9, 300), (7, 600), (4, 2100), (3, 33_000), (3, 33_001)]


@pytest.mark.parametrize("shape", SHAPES)
def test_softmax_with_masks_also_in_place(gpu, shape):
    x = noise(*shape, dtype=F32) + 1000
    x[1, ::2] = x[2] = -np.inf
    with np.errstate(all="ignore"):
        exact = log_softmax(x)
    assert_near(gpu.call("log_softmax", x).numpy(), exact)
    gpu.call_into([x], "softmax", x)
    assert_near(x, np.exp(exact), 16, floor=0)


@pytest.mark.parametrize("dtype", [F16, F32])
@pytest.mark.parametrize("shape", SHAPES)
def test_layer_norm_with_a_large_mean(gpu, shape, dtype):
    x = (noise(*shape) + (1e5 if dtype == F32 else 100)).astype(dtype)
    weight, bias = noise(2, shape[1], dtype=F32)
    distances = x - x.astype(float).mean(-1, keepdims=True)
    exact = distances / np.sqrt(distances.var(-1, keepdims=True) + 1e-5) * weight + bias
    assert_near(gpu.call("layer_norm", x, weight, bias).numpy(), exact, floor=4)


@pytest.mark.parametrize("shape", [(70, 10), (5, 600), (2, 8200)])
def test_gradients(gpu, reference, shape):
    x, (weight, bias) = noise(*shape, dtype=F32), noise(2, shape[1], dtype=F32)
    for op, *parameters in [["softmax"], ["layer_norm", weight, bias], ["rms_norm", weight]]:
        assert_gradients_as_cpu(gpu, reference, op, x, *parameters)


def test_the_gradient_of_a_vast_constant_row_is_set_by_eps(gpu, reference):
    assert_gradients_as_cpu(gpu, reference, "layer_norm", np.full((2, 8), 2.0**66, F32))
