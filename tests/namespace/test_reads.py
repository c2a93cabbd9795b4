"""A compiled function gives what the function would, after what it reads has changed."""

import dataclasses
import functools
import logging
import math
import sys
import types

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


def wrapped(wrap):
    def make(weight):
        function, assign = closure(weight)
        return wrap(function), assign

    return make


@pytest.mark.parametrize("convert", [float, xp.asarray, np.asarray])
@pytest.mark.parametrize(
    "make",
    [
        closure,
        dict_in_list,
        attribute(types.SimpleNamespace),
        attribute(Slotted),
        callable_object,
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
