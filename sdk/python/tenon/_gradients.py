"""Reverse-mode gradients."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tenon import _core
from tenon._core import Tensor, grad_enabled
from tenon._trees import flatten, unflatten

__all__ = ["enable_grad", "grad", "grad_enabled", "no_grad"]

_Tree = TypeVar("_Tree")
_Function = TypeVar("_Function", bound=Callable[..., Any])


def grad(
    output: Tensor,
    inputs: _Tree,
    gradient: Tensor | None = None,
    *,
    retain_graph: bool = False,
    create_graph: bool = False,
) -> _Tree:
    """The gradient of `output` by a tensor, or by each in a tuple, list or dict.

    It touches no leaf's `grad`. `gradient` is that of the loss by `output`, unless that is one
    real number.
    """
    if callable(output):
        raise TypeError("grad takes a result, not a function: write grad(function(x), x)")
    tensors, structure = flatten(inputs, only_tensors=True)
    gradients = _core.grad(output, tensors, gradient, retain_graph, create_graph)
    return cast(_Tree, unflatten(structure, gradients))


class _Recording(contextlib.ContextDecorator):
    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._before: list[bool] = []

    def __enter__(self) -> None:
        self._before.append(_core.set_grad_enabled(self._is_on))

    def __exit__(self, *exception: object) -> None:
        _core.set_grad_enabled(self._before.pop())

    def __call__(self, function: _Function) -> _Function:
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            raise TypeError("its body would run after the call; use a `with` inside it")
        return super().__call__(function)

    def _recreate_cm(self) -> "_Recording":
        """Threads may call a decorated function at once."""
        return _Recording(self._is_on)


def no_grad() -> _Recording:
    """Switches this thread's recording of gradients off, in a `with` or as a decorator."""
    return _Recording(False)


def enable_grad() -> _Recording:
    """Switches it on again."""
    return _Recording(True)
