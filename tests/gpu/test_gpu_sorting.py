"""The paths of the GPU's sort: several rows in a tile, one, and merges of many tiles."""

import numpy as np
import pytest
from ordering import assert_bits, few_values, stable_order
from samples import fill


def tied(shape, dtype):
    """Half of its elements are among a few that sort as equals."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    with np.errstate(over="ignore"):
        x = fill(np.prod(shape), dtype, 1).reshape(shape)
    return np.where(rng.random(shape) < 0.5, x, rng.choice(few_values(dtype), shape))


@pytest.mark.parametrize(
    ("dtype", "shape", "axis"),
    [
        ("f4", (600, 3), 1),
        ("i1", (5, 100, 7), 1),
        ("?", (3, 2048), 1),
        ("f2", (2049, 2), 0),
        ("f4", (2, 5 * 2048 + 1), 1),
        ("u4", (4 * 2048,), 0),
        ("i8", (40, 65), 1),
        ("c8", (4500,), 0),
        ("c16", (4100,), 0),
    ],
)
def test_rows_of_every_length_sort_stably(gpu, dtype, shape, axis):
    x = tied(shape, dtype)
    for descending in [False, True]:
        order = stable_order(x, axis, descending)
        assert_bits(gpu.call("argsort", x, axis=axis, descending=descending).numpy(), order)
    target = np.empty_like(x, order="F")[::-1]
    gpu.call_into([target], "sort", x, axis=axis, descending=True)
    assert_bits(target, np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("length", [5, 3000])
def test_the_largest_key_is_not_taken_for_a_spare_slot(gpu, length):
    x = np.full((2, length), 2**32 - 1, "u4")
    x[:, 1] = 0
    assert_bits(gpu.call("argsort", x).numpy(), stable_order(x))


@pytest.mark.parametrize(("length", "k"), [(50, 50), (5000, 3), (20_000, 512), (2100, 513)])
def test_top_k_keeps_the_first_of_equals(gpu, reference, length, k):
    x = tied((length, 2), "f4")
    for mode in ["largest", "smallest"]:
        own, expected = (r.call_list("top_k", x, k=k, axis=0, mode=mode) for r in (gpu, reference))
        for a, b in zip(own, expected, strict=True):
            assert_bits(a.numpy(), b.numpy())


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_searchsorted(gpu, dtype, side):
    values = tied((30, 40), dtype).T
    table = np.sort(values[:, :9], None)[::2]
    found = gpu.call("searchsorted", table, values, side=side).numpy()
    assert_bits(found, np.searchsorted(table, values, side))
