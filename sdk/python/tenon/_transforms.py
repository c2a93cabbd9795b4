"""Transforms of functions: compiling, forward mode, Jacobians, and mapping over an axis."""

import functools
import itertools
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from tenon import _core
from tenon._conversion import asarray, like
from tenon._core import Tensor
from tenon._reads import Reads
from tenon._trees import Branch, Structure, check_values, flatten, spread, unflatten
from tenon.typing import ArrayLike

__all__ = ["compile", "hessian", "jacobian", "jvp", "recompute", "vmap"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# How many combinations of arguments that are no tensors a compiled function remembers.
_MOST_SIGNATURES = 1024
# After so many calls in a row that had to capture again, a warning says why.
_MOST_CHANGES = 10


class FlatFunction:
    """A function on one structure of arguments, as one from a list of tensors to another."""

    def __init__(self, function: Callable[..., Any], arguments: Structure) -> None:
        self._function, self._arguments = function, arguments
        # By the number of results, which may depend on the arguments' shapes.
        self._results: dict[int, Structure] = {}

    def __call__(self, tensors: list[Tensor]) -> list[Tensor]:
        arguments, keywords = unflatten(self._arguments, tensors)
        results, structure = flatten(self._function(*arguments, **keywords), only_tensors=True)
        if self._results.setdefault(len(results), structure) != structure:
            raise TypeError("the function must return the same tuples, lists and keys each time")
        return results

    def result(self, tensors: list[Tensor]) -> Any:
        return unflatten(self._results[len(tensors)], tensors)


def _compiled(
    function: Callable[_Arguments, _Result], cache_size: int, recomputes: bool
) -> Callable[_Arguments, _Result]:
    keys = itertools.count()
    graphs = _core.CompiledGraphs(cache_size, recomputes)
    changes = 0

    @functools.lru_cache(_MOST_SIGNATURES)
    def variant(signature: Structure | int) -> tuple[int, FlatFunction, Reads]:
        if isinstance(signature, int):
            arguments = Branch(tuple, (), (None,) * signature)
            signature = Branch(tuple, (), (arguments, Branch(dict, (), ())))
        check_values(signature)
        reads = Reads(function, signature)
        return next(keys), FlatFunction(reads.run, signature), reads

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        nonlocal graphs, changes
        # Most calls have only tensors, and a count says all about those.
        signature: Structure | int = len(arguments)
        tensors = [x for x in arguments if type(x) is Tensor]
        if keywords or len(tensors) != signature:
            tensors, signature = flatten((arguments, keywords))
        try:
            key, flat, reads = variant(signature)
        except TypeError:
            # The cache hashes it first, and would not say what is wrong.
            check_values(cast(Structure, signature))
            raise
        changed = reads.changed()
        changes = 0 if changed is None else changes + 1
        if changed is not None:
            if changes == _MOST_CHANGES:
                warnings.warn(
                    f"a compiled function is captured again at each call, because of {changed}; "
                    "pass what keeps changing as a tensor among its arguments",
                    RuntimeWarning,
                    stacklevel=2,
                )
            # The old graphs hold the old values.
            graphs = _core.CompiledGraphs(cache_size, recomputes)
            variant.cache_clear()
            key, flat, _ = variant(signature)
        return flat.result(graphs(flat, tensors, key))

    return call


def compile(
    function: Callable[_Arguments, _Result], /, *, cache_size: int = 0
) -> Callable[_Arguments, _Result]:
    """A function that computes the same, with the same gradients, from an optimised graph.

    `function` runs once, on tensors without elements, for each combination of shapes, dtypes,
    devices and arguments that are no tensors. It runs again if a name, attribute or item that it
    reads has been given another value, so what changes often is faster as an argument.
    """
    return _compiled(function, cache_size, recomputes=False)


def recompute(
    function: Callable[_Arguments, _Result], /, *, cache_size: int = 0
) -> Callable[_Arguments, _Result]:
    """As `compile`, but a backward pass keeps only the inputs, and computes the rest again."""
    return _compiled(function, cache_size, recomputes=True)


def jvp(function: Callable[[Any], _Result], x: Any, direction: Any, /) -> tuple[_Result, _Result]:
    """`function(x)` and its derivative in a direction, by forward mode.

    `x` is anything that `asarray` takes, or a tuple, list or dict of tensors. A direction of None
    holds its tensor still.
    """
    tensors, structure = flatten(((x,), {}))
    if not tensors:
        tensors, structure = flatten(((asarray(x),), {}))
    parts = spread(structure, ((direction,), {}), "a direction")
    directions = [
        None if given is None else like(given, tensor.dtype, tensor.device)
        for tensor, given in zip(tensors, parts, strict=True)
    ]
    flat = FlatFunction(function, structure)
    values, tangents = _core.jvp(flat, tensors, directions)
    return flat.result(values), flat.result(tangents)


def jacobian(function: Callable[[Tensor], Tensor], x: ArrayLike, /) -> Tensor:
    """The derivative of each element of `function(x)` by each of `x`, whose axes come last."""
    return _core.jacobian(lambda point: flatten(function(*point), only_tensors=True)[0], asarray(x))


def hessian(function: Callable[[Tensor], Tensor], x: ArrayLike, /) -> Tensor:
    """The second derivatives, with the axes of `function(x)` and then those of `x` twice."""
    return jacobian(lambda point: jacobian(function, point), x)


def vmap(
    function: Callable[..., _Result], /, in_axes: Any = 0, out_axis: int = 0, *, chunk_size: int = 0
) -> Callable[..., _Result]:
    """A function that gives what calling `function` on each slice and stacking the results would.

    `in_axes` is the axis to map over, or has one for each positional argument. With None, and as
    a keyword argument, an argument is handed over whole. At most `chunk_size` slices, unless that
    is 0, are computed at once.
    """

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        tensors, structure = flatten((arguments, keywords))
        axes = list(spread(structure, (in_axes, None), "an axis"))
        flat = FlatFunction(function, structure)
        return flat.result(_core.vmap(flat, tensors, axes, out_axis, chunk_size))

    return call
