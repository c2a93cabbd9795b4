"""matmul, and the contractions that are defined through it."""

import ctypes
import math
import mmap
import random
import re

import ml_dtypes
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import (
    BOOL,
    COMPLEX,
    INTEGER,
    assert_same,
    assert_within,
    cast,
    fails,
    kind,
    promote,
    widen,
)
from runtimes import BFLOAT16, DTYPES, Runtime
from samples import broadcastable, dtypes, fill, generators, layouts, overlapping, seeds, targets
from tenon import Error, ErrorCode

F4 = np.dtype("f4")
# One for each dtype in which sums are kept, and one that is converted on the way.
WORKING = [*map(np.dtype, ["i4", "i8", "f4", "f8", "c8", "c16"]), BFLOAT16]
briefly = settings(max_examples=max(settings().max_examples // 2, 1))


def exact_values(count, dtype, seed, limit=3):
    """Numbers whose products add up exactly, in any order."""
    if kind(dtype) == INTEGER and limit > 1:
        return fill(count, dtype, seed)
    rng = np.random.default_rng(seed)
    if kind(dtype) == BOOL:
        return rng.random(count) < 0.2
    values = rng.integers(0 if dtype.kind == "u" else -limit, limit + 1, (2, count))
    return (values[0] + 1j * values[1] if kind(dtype) == COMPLEX else values[0]).astype(dtype)


def exact_array(shape, dtype=F4, seed=0):
    return exact_values(math.prod(shape), dtype, seed).reshape(shape)


@st.composite
def operands(draw, dtype, shape, limit=3):
    layout = draw(layouts(tuple(shape)))
    return layout.view(exact_values(layout.extent, dtype, draw(seeds), limit))


def exactly(x):
    """In a dtype in which NumPy is quick, and makes no error on such numbers."""
    return x.astype(["?", "u8", "f8", "c16"][kind(x.dtype)])


def assert_equal(actual, exact):
    """The sign of a zero sum is free."""
    expected = cast(exact, actual.dtype)
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(exactly(actual), exactly(expected))


def product_of(x1, x2, addend=None, alpha=1, beta=1, conjugate_x1=False, conjugate_x2=False):
    x1, x2 = (
        exactly(x).conj() if conjugate and kind(x.dtype) == COMPLEX else exactly(x)
        for x, conjugate in [(x1, conjugate_x1), (x2, conjugate_x2)]
    )
    alpha, beta = (np.asarray(number).astype(x1.dtype) for number in (alpha, beta))
    return alpha * (x1 @ x2) if addend is None else alpha * (x1 @ x2) + beta * exactly(addend)


@st.composite
def product_shapes(draw):
    """Those of x1, x2 and the result."""
    rng = draw(generators)
    sizes = [0, *[1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 31, 33, 70] * 2]
    rows, depth, columns = rng.choices(sizes, k=3)
    if rng.random() < 0.15:
        rows = columns = 1
    batch = rng.choices([0, 1, 2, 3, 19], weights=[1, 6, 10, 10, 2], k=rng.choice([0, 0, 1, 1, 2]))
    assume(math.prod(batch) * rows * columns < 30_000)
    batch1, batch2 = (draw(broadcastable(tuple(batch))) for _ in range(2))
    shape1 = (depth,) if rng.random() < 0.15 else (*batch1, rows, depth)
    shape2 = (depth,) if rng.random() < 0.15 else (*batch2, depth, columns)
    return shape1, shape2, np.shape(np.zeros(shape1, "?") @ np.zeros(shape2, "?"))


def matmul_options(dtype):
    coefficient = st.sampled_from([1, 0, -1, 2, 0.5, 1 - 2j][: [4, 4, 5, 6][kind(dtype)]])
    optional = {"alpha": coefficient, "beta": coefficient}
    conjugates = {"conjugate_x1": st.booleans(), "conjugate_x2": st.booleans()}
    return st.fixed_dictionaries(conjugates, optional=optional)


@given(st.data(), dtypes, product_shapes())
def test_matmul(runtime, data, dtype, shapes):
    inputs = [data.draw(operands(dtype, shape)) for shape in shapes[:2]]
    if data.draw(st.booleans()):
        inputs.append(data.draw(operands(dtype, data.draw(broadcastable(shapes[2])))))
    options = data.draw(matmul_options(dtype))
    expected = product_of(*inputs, **options)
    result = runtime.call("matmul", *inputs, **options).numpy()
    assert result.dtype == dtype
    assert_equal(result, expected)
    target = data.draw(targets(dtype, shapes[2]))
    runtime.call_into([target.array], "matmul", *inputs, **options)
    assert_equal(target.written(), expected)


@briefly
@given(st.data(), dtypes, product_shapes())
def test_matmul_accumulates_into_its_addend(runtime, data, dtype, shapes):
    x1, x2, addend = (data.draw(operands(dtype, shape)) for shape in shapes)
    options = data.draw(matmul_options(dtype))
    target = data.draw(targets(dtype, shapes[2]))
    target.array[...] = addend
    runtime.call_into([target.array], "matmul", x1, x2, target.array, **options)
    assert_equal(target.written(), product_of(x1, x2, addend, **options))


@briefly
@given(st.data(), product_shapes())
def test_inputs_that_overlap_the_target_are_read_first(default_runtime, data, shapes):
    target, *inputs = data.draw(overlapping(np.dtype("i4"), shapes[2], *shapes))
    expected = product_of(*inputs)
    default_runtime.call_into([target.array], "matmul", *inputs)
    assert_equal(target.written(), expected)


@given(st.data(), st.lists(dtypes, min_size=3, max_size=3), product_shapes())
def test_mixed_dtypes_are_promoted(default_runtime, data, mixed, shapes):
    inputs = [
        data.draw(operands(dtype, shape, limit=1))
        for dtype, shape in zip(mixed, shapes, strict=True)
    ]
    highest, second, lowest = sorted(mixed, key=DTYPES.index, reverse=True)
    dtype = promote(highest, second)
    dtype = dtype if dtype is None else promote(dtype, lowest)
    if dtype is None:
        with fails(ErrorCode.DTYPE):
            default_runtime.call("matmul", *inputs)
        return
    result = default_runtime.call("matmul", *inputs).numpy()
    assert result.dtype == dtype
    assert_equal(result, product_of(*(cast(x, dtype) for x in inputs)))


def test_an_integer_is_rounded_to_the_promoted_dtype_first(default_runtime):
    x1, x2 = np.array([257, 256], "i4"), np.array([1, -1], BFLOAT16)
    assert default_runtime.call("matmul", x1, x2).numpy() == 0


# Each crosses the blocks of one way to compute, or is shared among threads in its own way.
LARGE = [
    ((131, 400), (400, 290)),
    ((16, 390), (390, 700)),
    ((2100, 20), (20, 70)),
    ((3, 300), (300, 4200)),
    ((70, 4200), (4200,)),
    ((9, 5000), (5000, 10)),
    ((3, 2, 6000), (3, 6000, 1)),
    ((200_003,), (200_003,)),
    ((3, 50, 60), (3, 60, 70)),
    ((700, 5, 4), (700, 4, 3)),
    ((9000, 1, 3), (9000, 3, 1)),
    ((300, 1, 300), (300, 300, 1)),
]


@pytest.mark.parametrize("dtype", WORKING, ids=str)
def test_large_products_in_every_order_of_axes(runtime, dtype):
    rng = random.Random(DTYPES.index(dtype))
    for shape1, shape2 in LARGE:
        x1, x2 = exact_array(shape1, dtype, 1), exact_array(shape2, dtype, 2)
        addend = exact_array(np.shape(x1.astype("?") @ x2.astype("?")), dtype, 3)
        options = {"alpha": 2, "beta": -1, "conjugate_x1": rng.random() < 0.5}
        expected = cast(product_of(x1, x2, addend, **options), dtype)
        for order1, order2 in ["CC", "CF", "FC", "FF"]:
            target = np.array(addend, order=rng.choice("CF"))
            inputs = np.asarray(x1, order=order1), np.asarray(x2, order=order2), target
            runtime.call_into([target], "matmul", *inputs, **options)
            assert (target == expected).all(), (shape1, shape2, order1, order2)


@pytest.mark.parametrize("dtype", [*map(np.dtype, ["f2", "f4", "f8", "c8"])], ids=str)
@pytest.mark.cpu_only
def test_sums_are_accurate_and_the_same_at_any_thread_count(default_runtime, dtype):
    serial = Runtime({"plugins": {"cpu": {"threads": 1}}})
    for shapes in LARGE:
        x1, x2 = (fill(math.prod(s), dtype, len(s), moderate=True).reshape(s) for s in shapes)
        result = default_runtime.call("matmul", x1, x2).numpy()
        assert_same(result, serial.call("matmul", x1, x2).numpy())
        # NumPy's own sums in float64 can be off by more than the tolerance.
        exact = widen(x1) @ widen(x2) if dtype == np.float64 else product_of(x1, x2)
        magnitude = abs(exactly(x1)) @ abs(exactly(x2))
        epsilon = float(ml_dtypes.finfo(dtype).eps)
        tolerance = epsilon * abs(exact) + 16 * min(epsilon, 2**-23) * magnitude
        assert_within(result, widen(np.asarray(exact)), tolerance)


@pytest.mark.parametrize("dtype", [np.dtype("f2"), BFLOAT16], ids=str)
def test_halves_are_rounded_once_after_the_whole_inner_axis(runtime, dtype):
    x1 = np.ones((7, 6003), dtype)
    x1[:, 3003:] = -1
    result = runtime.call("matmul", x1, np.ones((6003, 20), dtype)).numpy()
    assert_same(result, np.full((7, 20), 3, dtype))


def test_any_nonzero_byte_is_true_however_many_terms_are(runtime):
    x = np.broadcast_to(np.array(2, "u1").view("?"), (256, 256))
    assert runtime.call("matmul", x, x).numpy().view("u1").tolist() == [[1] * 256] * 256


def test_an_addend_is_not_read_if_beta_is_zero(runtime):
    x, target = exact_array((9, 9)), np.full((9, 9), np.nan, F4)
    runtime.call_into([target], "matmul", x, x, target, beta=0.0)
    assert_equal(target, x @ x)


@pytest.mark.parametrize("shape", [(7, 9, 11), (5, 37, 1), (1, 500, 3)], ids=str)
def test_special_values_reach_only_their_row_and_column(runtime, shape):
    rows, depth, columns = shape
    x1, x2 = np.ones((rows, depth), F4), np.ones((depth, columns), F4)
    x1[-1, -1], x2[-1, -1], x2[0, 0] = np.inf, 0, -np.inf
    assert_same(runtime.call("matmul", x1, x2).numpy(), (x1[..., None] * x2).sum(axis=1))


def test_a_real_coefficient_keeps_the_parts_of_an_infinity_apart(runtime):
    zero, addend = np.zeros((1, 1), "c8"), np.array([[complex(np.inf, 1)]], "c8")
    assert runtime.call("matmul", zero, zero, addend, beta=2).numpy() == complex(np.inf, 2)


@pytest.mark.parametrize("dtype", WORKING, ids=str)
@pytest.mark.cpu_only
def test_operands_may_end_where_memory_does(runtime, dtype):
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), "u1")
    guard_page = ctypes.c_void_p(memory.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(guard_page, mmap.PAGESIZE, 0) == 0
    x = memory[: mmap.PAGESIZE].view(dtype)[-5 * 35 :].reshape(5, 35)
    values = exact_array(x.shape, dtype)
    x[...] = values
    for x1, x2 in [(x.T, x), (x, x.T), (x, x[-1])]:
        assert_equal(runtime.call("matmul", x1, x2).numpy(), product_of(x1, x2))
    square = exact_array((5, 5), dtype)
    runtime.call_into([x], "matmul", square, values, x)
    assert_equal(x, product_of(square, values, values))


def test_an_empty_inner_axis_gives_zeros(runtime):
    result = runtime.call("matmul", np.empty((2, 0), F4), np.empty((0, 3), F4))
    assert_same(result.numpy(), np.zeros((2, 3), F4))


@pytest.mark.parametrize(
    ("op", "shapes", "options", "message"),
    [
        ("matmul", [(2, 3), (4, 5)], {}, "(2, 3) by (4, 5): the inner sizes 3 and 4 differ"),
        ("matmul", [(0, 2), (3, 4)], {}, "the inner sizes 2 and 3 differ"),
        ("matmul", [(), (3,)], {}, "each needs an axis"),
        ("matmul", [(2, 1, 1), (3, 1, 1)], {}, "cannot broadcast (2,) with (3,)"),
        ("matmul", [(1, 3), (3, 4), (2, 4)], {}, "the addend (2, 4)"),
        ("matmul", [(3,), (3,), (1,)], {}, "the addend (1,)"),
        ("matmul", [(3,), (3,)], {"alpha": 0.5}, "alpha is 0.5, but the product is int32"),
        ("matmul", [(3,), (3,)], {"beta": 1j}, "beta is complex"),
        ("tensordot", [(2, 1), (3, 2)], {"axes": 1}, "their sizes differ"),
        ("tensordot", [(2,), (2, 2)], {}, "cannot contract 2 axes"),
        ("tensordot", [(2,), (2,)], {"axes": -1}, "cannot contract -1 axes"),
        ("tensordot", [(2,), (2,)], {"axes1": [0]}, "must both be given"),
        ("tensordot", [(2, 2), (2, 2)], {"axes1": [0, -2], "axes2": [0, 1]}, "named twice"),
        ("vecdot", [(2, 1), (2, 3)], {}, "differ in length"),
        ("vecdot", [(3,), (3, 3)], {"axis": -2}, "out of range"),
        ("diagonal", [(3,)], {}, "needs two axes"),
    ],
)
def test_a_wrong_call_says_why(default_runtime, op, shapes, options, message):
    with pytest.raises(Error, match=f"^{op}: .*{re.escape(message)}"):
        default_runtime.call(op, *(np.zeros(shape, "i4") for shape in shapes), **options)


@briefly
@given(st.data(), st.sampled_from(["f8", "c16"]).map(np.dtype), product_shapes())
def test_each_gradient_is_the_adjoint_of_the_product(default_runtime, data, dtype, shapes):
    """The product is linear in each input, so re<grad, f(step)> = re<gradient, step> exactly."""
    input_shapes = [*shapes[:2], data.draw(broadcastable(shapes[2]))]
    own_dtypes = [dtype, data.draw(st.sampled_from([dtype, F4])), dtype]
    x1, x2, _ = inputs = [*map(data.draw, map(operands, own_dtypes, input_shapes))]
    options = data.draw(matmul_options(dtype))
    leaves = [*map(default_runtime.leaf, inputs)]
    grad = data.draw(operands(dtype, shapes[2]))
    gradients = default_runtime.grad(
        default_runtime.call("matmul", *leaves, **options), leaves, grad
    )
    steps = [exact_array(x.shape, x.dtype, seed=1) for x in inputs]
    changes = [
        product_of(steps[0], x2.astype(dtype), **options),
        product_of(x1, steps[1].astype(dtype), **options),
        product_of(0 * x1, x2.astype(dtype), steps[2], **options),
    ]
    for gradient, step, change in zip(gradients, steps, changes, strict=True):
        assert (gradient.numpy().shape, gradient.numpy().dtype) == (step.shape, step.dtype)
        assert np.vdot(exactly(gradient.numpy()), step).real == np.vdot(grad, change).real


def test_no_call_needs_a_large_temporary():
    runtime = Runtime({"plugins": {"cpu": {"memory_limit": "4MiB", "threads": 2}}})
    large, thin = np.ones((1100, 1100), "c8"), np.ones((1100, 2), "c8")
    runtime.call_into([large], "matmul", thin, thin.T, large, alpha=1j)
    assert (large == 1 + 2j).all()
    assert (runtime.call("vecdot", large, large, axis=0).numpy() == 5500).all()
    assert (
        runtime.call("matmul", large.T[::-1], thin, conjugate_x1=True).numpy() == 1100 - 2200j
    ).all()
    # A shared weight's gradient is one product, and not one for each member of the batch.
    weight = runtime.leaf(np.ones((128, 128), F4))
    result = runtime.call("matmul", np.ones((500, 2, 128), F4), weight)
    assert (runtime.grad(result, [weight], result)[0].numpy() == 128_000).all()


short_shapes = st.lists(st.sampled_from([2, 3, 1, 5, 0]), max_size=2)


@briefly
@given(st.data(), dtypes, short_shapes, short_shapes, short_shapes)
def test_tensordot(default_runtime, data, dtype, rows, inner, columns):
    x1, x2 = (data.draw(operands(dtype, shape)) for shape in (rows + inner, inner + columns))
    expected = np.tensordot(exactly(x1), exactly(x2), len(inner))
    assert_equal(default_runtime.call("tensordot", x1, x2, axes=len(inner)).numpy(), expected)

    order1, order2 = (data.draw(st.permutations(range(x.ndim))) for x in (x1, x2))
    x1, x2 = x1.transpose(order1), x2.transpose(order2)
    axes1 = [order1.index(len(rows) + i) for i in range(len(inner))]
    axes2 = [order2.index(i) - x2.ndim for i in range(len(inner))]
    result = default_runtime.call("tensordot", x1, x2, axes1=axes1, axes2=axes2).numpy()
    assert_equal(result, np.tensordot(exactly(x1), exactly(x2), (axes1, axes2)))


@briefly
@given(st.data(), dtypes, st.sampled_from([3, 0, 1, 8, 45]), st.sampled_from([(), (37,), (2, 21)]))
def test_vecdot(runtime, data, dtype, length, shape):
    shapes = [list(data.draw(broadcastable(shape))) for _ in range(2)]
    after = data.draw(st.integers(0, min(map(len, shapes))))
    for sizes in shapes:
        sizes.insert(len(sizes) - after, length)
    x1, x2 = (data.draw(operands(dtype, sizes)) for sizes in shapes)
    result = runtime.call("vecdot", x1, x2, axis=-1 - after).numpy()
    assert_equal(result, np.vecdot(exactly(x1), exactly(x2), axis=-1 - after))


@briefly
@given(st.data(), short_shapes, st.integers(0, 4), st.integers(0, 4), st.integers(-5, 5))
def test_diagonal_is_a_view(default_runtime, data, batch, rows, columns, offset):
    x = data.draw(operands(F4, (*batch, rows, columns)))
    result = default_runtime.call("diagonal", x, offset=offset).numpy()
    assert_same(result, np.linalg.diagonal(x, offset=offset))
    assert result.size == 0 or np.shares_memory(result, x)
    assert default_runtime.call("diagonal", x, offset=-(2**63)).numpy().shape == (*batch, 0)
