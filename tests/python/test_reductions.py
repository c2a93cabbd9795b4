"""Reductions: into new, existing and overlapping tensors."""

import ml_dtypes
import numpy as np
import pytest
from binding import DTYPES, Code
from hypothesis import given
from hypothesis import strategies as st
from reference import FLOATING, assert_same, assert_within, cast, fails, kind, spacing, widen
from samples import arrays, axis_choices, dtypes, dtypes_from, fill, overlapping, shapes, targets


def default_sum_dtype(dtype):
    return np.dtype({"b": "i8", "i": "i8", "u": "u8"}.get(dtype.kind, dtype))


def check_sum(actual, x, dtype=None, **options):
    dtype = default_sum_dtype(x.dtype) if dtype is None else dtype
    x = cast(x, dtype)
    assert actual.dtype == dtype
    if kind(dtype) < FLOATING:
        assert_same(actual, x.sum(dtype=dtype, **options))
        return
    # One rounding of the result, and a wide or pairwise sum's few of the partial sums.
    exact, magnitude = widen(x).sum(**options), abs(widen(x)).sum(**options)
    epsilon = min(float(ml_dtypes.finfo(dtype).eps), 2**-23)
    assert_within(actual, exact, spacing(abs(exact), dtype) + 4 * epsilon * magnitude)


def summands(dtype):
    """Integers wrap in any order, but whether floats overflow depends on it."""
    return arrays(dtype, moderate=kind(dtype) >= FLOATING)


def reduction_options(rank):
    return st.fixed_dictionaries({"axis": axis_choices(rank), "keepdims": st.booleans()})


@given(st.data(), dtypes.flatmap(summands))
def test_sum(runtime, data, x):
    options = data.draw(reduction_options(x.ndim))
    check_sum(runtime.call("sum", x, **options).numpy(), x, **options)


@given(st.data(), arrays(moderate=True), st.sampled_from(DTYPES[1:]))
def test_sum_casts_before_it_adds(runtime, data, x, dtype):
    options = data.draw(reduction_options(x.ndim))
    check_sum(runtime.call("sum", x, dtype=dtype, **options).numpy(), x, dtype, **options)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "complex64", "uint8"])
@pytest.mark.parametrize("shape", [(200_003, 3), (3, 200_003), (701, 809)], ids=str)
def test_a_long_sum_does_not_drift_along_any_axis(runtime, dtype, shape):
    x = cast(np.random.default_rng(0).uniform(1, 3, shape), np.dtype(dtype))
    for axis in (None, 0, 1):
        check_sum(runtime.call("sum", x, axis=axis).numpy(), x, axis=axis)


@given(st.data(), arrays())
def test_all(runtime, data, x):
    # With zeros all over, every long reduction would be false.
    x[x == 0] = 1
    for _ in range(data.draw(st.integers(0, 2)) if x.size else 0):
        x[np.unravel_index(data.draw(st.integers(0, x.size - 1)), x.shape)] = -0.0
    options = data.draw(reduction_options(x.ndim))
    assert_same(runtime.call("all", x, **options).numpy(), np.all(x != 0, **options))


@given(st.data(), st.sampled_from(["sum", "all"]), dtypes.flatmap(summands))
def test_an_existing_target_gets_the_result_in_its_own_dtype(runtime, data, op, x):
    options = data.draw(reduction_options(x.ndim))
    result = runtime.call(op, x, **options).numpy()
    target = data.draw(
        targets(st.just(result.dtype) | dtypes_from(kind(result.dtype)), result.shape)
    )
    runtime.call_into([target.array], op, x, **options)
    target.assert_holds(result)


@given(st.data(), st.sampled_from(["?", "i8", "f4", "f8", "c8"]).map(np.dtype), shapes())
def test_an_input_that_overlaps_the_target_is_read_first(runtime, data, dtype, shape):
    options = data.draw(reduction_options(len(shape)))
    reduced = np.zeros(shape, "?").any(**options).shape
    target, x = data.draw(overlapping(dtype, reduced, shape, moderate=True))
    before = x.copy()
    runtime.call_into([target.array], "all" if dtype == "?" else "sum", x, **options)
    if dtype == "?":
        target.assert_holds(before.all(**options))
    else:
        check_sum(target.written(), before, **options)


@pytest.mark.parametrize("op", ["sum", "all"])
@pytest.mark.parametrize("axis", [2, -3, (0, 0), (1, -1)], ids=str)
def test_a_missing_or_repeated_axis_is_an_error(default_runtime, op, axis):
    with fails(Code.OUT_OF_RANGE, Code.INVALID_ARGUMENT):
        default_runtime.call(op, fill(6, np.dtype("f4"), 0).reshape(2, 3), axis=axis)
