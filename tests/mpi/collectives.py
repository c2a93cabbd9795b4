"""The collectives in NumPy, from the list of every rank's input to that of their results."""

import functools

import numpy as np

# The dtypes in which sums accumulate.
WIDER = {"float16": "f4", "bfloat16": "f4", "float32": "f8", "complex64": "c16"}


def reduced(xs, reduction):
    combine = {"sum": np.add, "min": np.minimum, "max": np.maximum}[reduction]
    dtype = xs[0].dtype
    wide = [x.astype(WIDER.get(dtype.name, dtype)) for x in xs]
    return np.asarray(functools.reduce(combine, wide)).astype(dtype)


def all_reduce(xs, reduction="sum"):
    return [reduced(xs, reduction)] * len(xs)


def broadcast(xs, root=0):
    return [xs[root]] * len(xs)


def all_gather(xs, axis=0):
    return [np.concatenate([*map(np.atleast_1d, xs)], axis)] * len(xs)


def reduce_scatter(xs, axis=0, reduction="sum"):
    return np.split(reduced(xs, reduction), len(xs), axis)


def all_to_all(xs, split_axis=0, concat_axis=0):
    parts = [np.split(x, len(xs), split_axis) for x in xs]
    return [np.concatenate(arriving, concat_axis) for arriving in zip(*parts, strict=True)]


def calls(shape, size):
    """Every valid pair of a collective and its attributes."""
    axes = range(-1, len(shape) - 1)
    even = [axis for axis in axes if shape[axis] % size == 0]
    for reduction in ("sum", "min", "max"):
        yield all_reduce, {"reduction": reduction}
        yield from ((reduce_scatter, {"axis": axis, "reduction": reduction}) for axis in even)
    yield from ((broadcast, {"root": root}) for root in {0, size - 1})
    yield from ((all_gather, {"axis": axis}) for axis in axes or [0])
    yield from ((all_to_all, {"split_axis": a, "concat_axis": b}) for a in even for b in axes)


def jacobian(collective, attributes, xs):
    """Of all results by all inputs, each flattened and joined in the order of the ranks."""
    weights = np.ones_like(xs)
    if attributes.get("reduction", "sum") != "sum":
        ties = (xs == reduced(xs, attributes["reduction"])) | np.isnan(xs)
        weights, attributes = ties / ties.sum(0), attributes | {"reduction": "sum"}
    units = np.eye(xs.size).reshape(-1, *xs.shape)
    return np.transpose([np.ravel(collective(unit * weights, **attributes)) for unit in units])
