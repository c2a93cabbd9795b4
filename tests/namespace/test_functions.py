"""Gradients, transforms and compiled functions, on Python's containers and exceptions."""

import collections
import dataclasses
import gc
import weakref

import numpy as np
import pytest
import tenon as xp
from numpy.testing import assert_allclose

Pair = collections.namedtuple("Pair", "first second")


def leaf(values):
    x = xp.asarray(values, xp.float64)
    x.requires_grad = True
    return x


def test_gradients_reach_leaves_and_containers():
    x, y = leaf([1, 2]), leaf(3)
    loss = xp.sum(x * x * y)
    slopes = xp.grad(loss, {"x": x, "rest": [y]}, create_graph=True)
    assert (slopes["x"].tolist(), slopes["rest"][0].item(), x.grad) == ([6, 12], 5, None)
    slopes["rest"][0].backward()
    assert x.grad.tolist() == [2, 4]
    x.grad = None
    with xp.no_grad():
        x -= 1
        with xp.enable_grad():
            assert (x * 2).requires_grad
        assert not xp.grad_enabled()
    assert (x.tolist(), x.grad, xp.grad_enabled()) == ([0, 1], None, True)


@pytest.mark.parametrize("transform", [xp.compile, xp.recompute])
def test_a_compiled_function_keeps_containers_and_gradients(transform):
    captures = []

    @transform
    def scaled(pair, *, by):
        captures.append(by)
        return {"sum": Pair(pair.first * by + pair.second[0], None)}

    x = leaf([1, 2])
    for by in (2, 2, 2.0, True, 0.0, -0.0):
        result = scaled(Pair(x, [np.ones(2)]), by=by)["sum"]
        assert (result.first.tolist(), result.second) == ([by + 1, 2 * by + 1], None)
        assert xp.grad(xp.sum(result.first), x).tolist() == [by, by]
    assert len(captures) == 5


def test_the_number_of_results_may_follow_the_shapes():
    rows = xp.compile(xp.unstack)
    assert [len(rows(xp.ones((count, 2)))) for count in (1, 3, 1)] == [1, 3, 1]
    fickle = xp.compile(lambda x: [x] if x.ndim else (x,))
    fickle(xp.ones(1))
    with pytest.raises(TypeError, match="the same tuples"):
        fickle(xp.ones(()))


def test_tensors_and_arrays_are_read_at_each_call():
    tensor, array = xp.ones(2), np.ones(2, "f4")

    @xp.compile
    def total(x):
        own = xp.asarray(np.zeros(2, "f4"))
        own += x
        return own + tensor + array + xp.asarray([0, 1])

    assert total(xp.ones(2)).tolist() == [3, 4]
    tensor += 10
    array += 100
    assert total(xp.ones(2)).tolist() == [113, 114]
    with pytest.raises(RuntimeError, match="while a function is captured"):
        xp.compile(lambda x: xp.copy(array, x))(tensor)


def test_a_compiled_function_writes_into_numpys_arrays():
    step, target = xp.compile(lambda into, x: xp.copy(into, x * 2)), np.zeros(2)
    assert step(target, np.array([1.0, 2.0])) is None
    assert target.tolist() == [2, 4]


def test_derivatives_nest():
    x = np.array([0.5, 2.0])
    value, slope = xp.jvp(lambda p: p["a"] * p["b"], {"a": x, "b": x}, {"a": [1, 0], "b": None})
    assert (value.tolist(), slope.tolist()) == ([0.25, 4], [0.5, 0])
    assert_allclose(xp.jacobian(xp.sin, x), np.diag(np.cos(x)))
    curvatures = xp.compile(xp.vmap(lambda y: xp.hessian(lambda z: z**3, y)))
    assert_allclose(curvatures(x), 6 * x)


def test_vmap_takes_an_axis_for_each_argument():
    a, b = np.arange(6.0).reshape(2, 3), np.arange(2.0)
    mapped = xp.vmap(lambda x, rest, *, w: x * rest[0] + rest[1] * w, (1, None), out_axis=1)
    assert_allclose(mapped(a, (b, 2), w=b), a * b[:, None] + 2 * b[:, None])
    assert xp.vmap(lambda x: x * 2 if x > 0 else -x)(np.array([-1, 3])).tolist() == [1, 6]


each_use = pytest.mark.parametrize(
    "use",
    [
        lambda f, x: xp.compile(f)(x),
        lambda f, x: xp.vmap(f)(x),
        lambda f, x: xp.jvp(f, x, x),
        lambda f, x: xp.hessian(f, x),
        lambda f, x: xp.Graph.capture(f, x),
        lambda f, x: xp.jacobian(f, x),
        lambda f, x: xp.Graph.capture(f, x).run({"input0": x}),
    ],
)


@each_use
def test_an_exception_passes_through_with_its_traceback(use):
    def broken(_):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError) as caught:
        use(broken, xp.ones(2))
    assert caught.traceback[-1].name == "broken"
    with pytest.raises(TypeError, match=r"expected tensors.* not a float"):
        use(lambda _: 1.0, xp.ones(2))
    assert xp.grad_enabled()


def test_grad_takes_a_dicts_values_and_nothing_that_it_cannot_look_into():
    x = leaf([1, 2])
    assert xp.grad(xp.sum(x * x), {"x": x}.values())[0].tolist() == [2, 4]
    with pytest.raises(TypeError, match="not a generator"):
        xp.grad(xp.sum(x * x), (y for y in [x]))


def test_an_argument_that_could_change_unseen_is_refused():
    class Model:
        weight = xp.ones(2)

    with pytest.raises(TypeError, match="a Model could change unseen"):
        xp.compile(lambda model: model.weight * 2)(Model())
    chosen = xp.compile(lambda x, part, function, dtype: xp.astype(function(x[part]), dtype))
    assert chosen(xp.arange(3), slice(1, None), xp.negative, xp.int8).tolist() == [-1, -2]


def test_no_grad_can_be_reused_and_refuses_a_generator():
    scope = xp.no_grad()
    with scope, scope:
        assert not xp.grad_enabled()
    assert not scope(xp.grad_enabled)()
    assert xp.grad_enabled()
    with pytest.raises(TypeError, match="after the call"):
        scope(lambda: (yield))


@each_use
def test_an_argument_is_released_without_the_garbage_collector(use):
    array = np.ones(3)
    seen = weakref.ref(array)
    gc.disable()
    try:
        use(lambda x: xp.sum(x * x), xp.asarray(array))
        del array
        assert seen() is None
    finally:
        gc.enable()


def test_equal_keys_of_other_types_are_captured_apart():
    scaled = xp.compile(lambda given: [key * x for key, x in given.items()])
    x = xp.asarray([2], xp.int32)
    assert [scaled({key: x})[0].dtype for key in (1, 1.0)] == [xp.int32, (1.0 * x).dtype]


@dataclasses.dataclass(frozen=True)
class Options:
    scale: object

    def apply(self, x):
        return x * self.scale


def test_what_an_argument_holds_is_compared_and_checked_too():
    x = xp.asarray([2], xp.int32)
    apply = xp.compile(lambda method: method(x))
    for scale in (2, 2.0, 0.0, -0.0):
        assert repr(apply(Options(scale).apply)) == repr(x * scale)

    class Model:
        def apply(self, x):
            return x

    mutable = dataclasses.make_dataclass("Model", ["scale"])(2)
    for argument in (Model().apply, Options((1, Model())), mutable):
        with pytest.raises(TypeError, match="a Model could change unseen"):
            apply(argument)


def test_a_number_never_loses_its_direction_or_axis():
    assert_allclose(xp.jvp(xp.sin, 1.0, 2.0), [np.sin(1), 2 * np.cos(1)], 1e-6)
    assert xp.jvp(xp.square, [[1.0, 2.0]], [[1, 1]])[1].tolist() == [[2, 4]]
    x = xp.ones(2)
    assert xp.jvp(lambda p: p[0] * p[1], (x, 3.0), (x, None))[1].tolist() == [3, 3]
    with pytest.raises(TypeError, match=r"3\.0 is no tensor, so it cannot have a direction"):
        xp.jvp(lambda p: p[0] * p[1], (x, 3.0), (x, 1.0))
    with pytest.raises(TypeError, match="cannot have an axis"):
        xp.vmap(xp.multiply)(x, [1.0, 2.0])


def test_a_gradient_may_be_any_array():
    x = xp.ones(2)
    x.requires_grad = True
    x.grad = np.ones(2, "f4")
    (2 * x).backward([1, 2])
    assert x.grad.tolist() == [3, 5]
    with pytest.raises(TypeError, match="not a function"):
        xp.grad(xp.sum, x)


def test_a_captured_function_is_not_passed_off_as_onnx(tmp_path):
    graph = xp.Graph.capture(lambda x: x - 1, xp.ones(1, xp.uint64))
    assert graph.run({"input0": [2**63]})["output0"].item() == 2**63 - 1
    with pytest.raises(ValueError, match="not ONNX"):
        graph.save(tmp_path / "mine.onnx")
    assert not list(tmp_path.iterdir())
