"""A compiled function gives what the function would, after what it reads has changed."""

import collections
import dataclasses
import functools
import logging
import math
import sys
import threading
import types
import weakref

import numpy as np
import pytest
import tenon as xp

SCALE = 2.0
# Code that calls xp.mean does not read this.
mean = 0


def by_global(x):
    return xp.mean(x) * SCALE


@dataclasses.dataclass(slots=True)
class Slotted:
    weight: object


class Layer:
    shared = 1.0

    def __init__(self, weight):
        self.weight, self.steps = weight, 0

    @property
    def scaled(self):
        return self.weight * self.shared

    def __call__(self, x):
        return x * self.scaled

    def __matmul__(self, x):
        self.last = x * self.weight
        return self.last


def counted(function):
    """The compiled function, and a list with a member for each capture."""
    captures = []

    def run(*arguments):
        captures.append(1)
        return function(*arguments)

    return xp.compile(run), captures


def closure(weight):
    def assign(value):
        nonlocal weight
        weight = value

    return (lambda x: x * weight), assign


def dict_in_list(weight):
    layers = [{"weight": weight}]
    return (lambda x: x * layers[0]["weight"]), lambda value: layers[0].update(weight=value)


def attribute(kind):
    def make(weight):
        holder = kind(weight=weight)
        return (lambda x: x * holder.weight), functools.partial(setattr, holder, "weight")

    return make


def callable_object(weight):
    layer = Layer(weight)
    return layer, functools.partial(setattr, layer, "weight")


def mapping(kind):
    def make(weight):
        table = kind({"weight": weight})
        return (lambda x: x * table["weight"] + table.setdefault("bias", 0)), functools.partial(
            table.__setitem__, "weight"
        )

    return make


def by_operator(weight):
    layer = Layer(weight)
    return (lambda x: layer @ x), functools.partial(setattr, layer, "weight")


def by_reflection(weight):
    holder = types.SimpleNamespace(weight=weight)
    return (lambda x: x * vars(holder)["weight"]), functools.partial(setattr, holder, "weight")


def thread_local(weight):
    holder = threading.local()
    holder.weight = weight
    return holder


def wrapped(wrap):
    def make(weight):
        function, assign = closure(weight)
        return wrap(function), assign

    return make


@pytest.mark.parametrize("convert", [float, np.float32, xp.asarray, np.asarray])
@pytest.mark.parametrize(
    "make",
    [
        closure,
        dict_in_list,
        attribute(types.SimpleNamespace),
        attribute(Slotted),
        attribute(thread_local),
        mapping(dict),
        mapping(collections.UserDict),
        callable_object,
        by_operator,
        by_reflection,
        wrapped(xp.vmap),
        wrapped(xp.compile),
        wrapped(functools.partial),
    ],
)
def test_another_value_under_the_same_name_is_seen(make, convert):
    function, assign = make(convert(2.0))
    compiled, captures = counted(function)
    for weight in (2.0, 3.0, 5.0):
        assign(convert(weight))
        for _ in range(2):
            assert compiled(xp.ones(2)).tolist() == [weight, weight]
    assert len(captures) == 3


def test_globals_and_attributes_of_classes_are_seen(monkeypatch):
    layer = Layer(1.0)
    compiled = xp.compile(lambda x: by_global(layer(x)))
    assert float(compiled(xp.ones(2))) == 2
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 3.0)
    assert float(compiled(xp.ones(2))) == 3
    monkeypatch.setattr(Layer, "shared", 5.0)
    assert float(compiled(xp.ones(2))) == 15
    layer.shared = 7.0
    assert float(compiled(xp.ones(2))) == 21


def test_what_a_function_given_as_an_argument_reads_is_seen():
    function, assign = closure(2.0)
    apply = xp.compile(lambda given, x: given(x))
    assert float(apply(function, xp.ones(()))) == 2
    assign(3.0)
    assert float(apply(function, xp.ones(()))) == 3


def test_a_longer_list_and_a_write_into_numpys_array_are_seen():
    terms, array = [1.0], np.zeros(2, np.float32)
    compiled = xp.compile(lambda x: x * sum(terms) + array)
    assert compiled(xp.ones(2)).tolist() == [1, 1]
    terms.append(2.0)
    assert compiled(xp.ones(2)).tolist() == [3, 3]
    array[1] = 4
    assert compiled(xp.ones(2)).tolist() == [3, 7]


def test_the_sign_of_zero_counts_but_not_an_equal_number():
    function, assign = closure(0.0)
    compiled, captures = counted(function)
    for text in ("0", "0", "-0"):
        assign(float(text))
        assert math.copysign(1, float(compiled(xp.ones(())))) == math.copysign(1, float(text))
    assert len(captures) == 2


def test_a_tensor_made_on_first_use_can_be_replaced():
    cache = {}
    weight = xp.asarray(2.0)
    compiled = xp.compile(lambda x: x * cache.setdefault("weight", weight))
    assert float(compiled(xp.ones(()))) == 2
    cache["weight"] = xp.asarray(3.0)
    assert float(compiled(xp.ones(()))) == 3


def test_nothing_else_has_it_captured_again(monkeypatch):
    layer, log = Layer(xp.asarray(2.0)), logging.getLogger(__name__)

    def function(x):
        log.debug("captured")
        return by_global(layer(x))

    first, captures = counted(function)
    for step in range(1, 4):
        layer.steps += 1
        layer.weight += 1
        monkeypatch.setattr(sys.modules[__name__], "mean", step)
        log.info("a step")
        assert float(first(xp.ones(2))) == float(first(xp.ones(3))) == 2 * (2 + step)
    assert len(captures) == 2


def test_a_value_set_on_first_use_a_read_only_view_and_new_code_are_seen():
    state, base = types.SimpleNamespace(step=None), np.zeros(1, np.float32)
    repeated = np.broadcast_to(base, 2)

    def inner(x):
        return x

    @xp.compile
    def function(x):
        state.step = state.step or 1.0
        return inner(x) * state.step + repeated

    assert function(xp.ones(2)).tolist() == [1, 1]
    state.step = 2.0
    assert function(xp.ones(2)).tolist() == [2, 2]
    base.fill(3)
    assert function(xp.ones(2)).tolist() == [5, 5]
    inner.__code__ = (lambda x: -x).__code__
    assert function(xp.ones(2)).tolist() == [1, 1]


def test_functions_that_store_into_one_layer_are_each_captured_once():
    layer = Layer(2.0)
    (first, firsts), (second, seconds) = (counted(lambda x, _: layer @ x) for _ in range(2))
    for step in range(6):
        assert float(first(xp.ones(()), step % 2)) == float(second(xp.ones(()), 0)) == 2
    assert (len(firsts), len(seconds)) == (2, 1)


def test_items_and_elements_that_it_does_not_use_may_change():
    state, samples, rows = {"scale": 6.0, "losses": []}, np.zeros(2), [{}]
    compiled, captures = counted(lambda x: x * state["scale"] / samples.shape[0] / len(rows))
    for step in range(3):
        samples[0] = rows[0]["step"] = state["step"] = step
        state["losses"].append(float(compiled(xp.ones(()))))
    assert (state["losses"], len(captures)) == ([3, 3, 3], 1)
    rows.append({})
    assert float(compiled(xp.ones(()))) == 1.5


def test_an_object_that_cannot_be_read_is_passed_over():
    members = [2.0, weakref.proxy(Layer(1.0))]
    assert float(xp.compile(lambda x: x * members[0])(xp.ones(()))) == 2


def test_replaced_tensors_are_freed_and_a_warning_names_them():
    runtime = xp.Runtime()
    weight = xp.zeros(1 << 16, device=runtime.device())
    compiled = xp.compile(lambda x: x + weight)
    used = []

    def train():
        nonlocal weight
        for step in range(12):
            assert float(compiled(weight)[0]) == 2 * step
            weight = weight + 1
            used.append(weight.device.memory_statistics().used_bytes)

    with pytest.warns(RuntimeWarning, match="because of weight;"):
        train()
    assert used[-1] == used[1]
