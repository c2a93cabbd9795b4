"""Elementwise ops: into new, existing and overlapping tensors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from binding import DTYPES, Code
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import (
    BOOL,
    COMPLEX,
    FLOATING,
    INTEGER,
    assert_same,
    assert_within,
    cast,
    fails,
    kind,
    promote,
    spacing,
    widen,
)
from samples import (
    arrays,
    broadcastable,
    dtypes,
    dtypes_from,
    fill,
    overlapping,
    pool,
    shapes,
    targets,
)


@dataclass(frozen=True)
class Op:
    name: str
    function: Callable
    arity: int
    lowest_kind: int = BOOL
    # Whether integers give the default floating dtype.
    floating: bool = False
    # How far off a result may be. A complex one's ULP is that of its magnitude.
    real_ulps: int = 0
    complex_ulps: int = 0

    def dtype(self, *operand_dtypes):
        dtype = promote(operand_dtypes[0], operand_dtypes[-1])
        return np.dtype("f4") if self.floating and kind(dtype) < FLOATING else dtype

    def ulps(self, dtype):
        return self.complex_ulps if kind(dtype) == COMPLEX else self.real_ulps

    def needs_moderate_values(self, dtype):
        """NumPy is no authority on what overflows inside a complex product, quotient or power."""
        return kind(dtype) == COMPLEX and self.complex_ulps > 0

    def check(self, actual, *operands):
        dtype = self.dtype(*(operand.dtype for operand in operands))
        operands = [cast(operand, dtype) for operand in operands]
        assert actual.dtype == dtype
        if self.ulps(dtype) == 0:
            assert_same(actual, self.function(*operands))
            return
        exact = self.function(*map(widen, operands))
        if kind(dtype) == COMPLEX:
            assert not np.isfinite(actual[~np.isfinite(cast(exact, dtype))]).any()
            finite = np.isfinite(cast(exact, dtype))
            actual, exact = actual[finite], np.asarray(exact)[finite]
        assert_within(actual, exact, self.ulps(dtype) * spacing(abs(exact), dtype))


OPS = [
    Op("add", np.add, 2),
    Op("subtract", np.subtract, 2, lowest_kind=INTEGER),
    Op("multiply", np.multiply, 2, complex_ulps=4),
    Op("divide", np.divide, 2, floating=True, complex_ulps=6),
    Op("negative", np.negative, 1, lowest_kind=INTEGER),
    Op("conj", lambda x: np.conj(x) if kind(x.dtype) == COMPLEX else x, 1, lowest_kind=INTEGER),
    Op("exp", np.exp, 1, floating=True, real_ulps=4, complex_ulps=6),
    Op("tanh", np.tanh, 1, floating=True, real_ulps=4, complex_ulps=8),
]
each_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
# There are many ops, and one engine runs them all.
fewer_examples = settings(max_examples=settings.default.max_examples // 4)


@st.composite
def operands_of(draw, op):
    chosen = [draw(dtypes_from(op.lowest_kind))]
    if op.arity == 2:
        others = dtypes.filter(lambda dtype: promote(chosen[0], dtype) is not None)
        chosen.append(draw(st.just(chosen[0]) | others))
    shape, moderate = draw(shapes()), op.needs_moderate_values(op.dtype(*chosen))
    return [draw(arrays(dtype, broadcastable(shape), moderate=moderate)) for dtype in chosen]


@each_op
def test_every_dtype_over_its_whole_range(runtime, op):
    for dtype in (dtype for dtype in DTYPES if kind(dtype) >= op.lowest_kind):
        if op.arity == 1 and dtype.itemsize == 2:
            operands = [np.arange(2**16, dtype="u2").view(dtype)]
        else:
            x = pool(dtype, op.needs_moderate_values(dtype))
            operands = [x, fill(x.size, dtype, 1, moderate=op.needs_moderate_values(dtype))][
                : op.arity
            ]
        op.check(runtime.call(op.name, *operands).numpy(), *operands)


@each_op
@fewer_examples
@given(data=st.data())
def test_any_dtypes_and_layouts(runtime, op, data):
    operands = data.draw(operands_of(op))
    op.check(runtime.call(op.name, *operands).numpy(), *operands)


@each_op
@fewer_examples
@given(data=st.data())
def test_an_existing_target_gets_the_result_in_its_own_dtype(runtime, op, data):
    operands = data.draw(operands_of(op))
    result = runtime.call(op.name, *operands).numpy()
    target = data.draw(
        targets(st.just(result.dtype) | dtypes_from(kind(result.dtype)), result.shape)
    )
    runtime.call_into([target.array], op.name, *operands)
    target.assert_holds(result)


@each_op
@fewer_examples
@given(data=st.data(), shape=shapes())
def test_inputs_that_overlap_the_target_are_read_first(runtime, op, data, shape):
    dtype = data.draw(dtypes_from(FLOATING if op.floating else op.lowest_kind))
    operand_shapes = [shape, data.draw(broadcastable(shape))][: op.arity]
    moderate = op.needs_moderate_values(dtype)
    target, *operands = data.draw(overlapping(dtype, shape, *operand_shapes, moderate=moderate))
    before = [operand.copy() for operand in operands]
    runtime.call_into([target.array], op.name, *operands)
    op.check(target.written(), *before)


@each_op
def test_a_result_does_not_depend_on_position_length_or_layout(runtime, op):
    for dtype in (dtype for dtype in DTYPES if kind(dtype) >= FLOATING):
        operands = [fill(3001, dtype, seed) for seed in range(op.arity)]
        whole = runtime.call(op.name, *operands).numpy()
        for part in (np.s_[1:], np.s_[::-1], np.s_[5::3], np.s_[7:10], np.s_[100:163]):
            assert_same(runtime.call(op.name, *(x[part] for x in operands)).numpy(), whole[part])


@each_op
def test_work_that_threads_share(runtime, op):
    x = fill(509 * 509, np.dtype("f4"), 0, moderate=True).reshape(509, 509)
    operands = [x.T, x][: op.arity]
    op.check(runtime.call(op.name, *operands).numpy(), *operands)


def test_shapes_that_do_not_broadcast_are_an_error_even_when_empty(default_runtime):
    with fails(Code.SHAPE):
        default_runtime.call("add", np.ones((0, 2)), np.ones((0, 3)))
