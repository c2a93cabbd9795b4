"""Tuples, lists and dicts of tensors, as the flat lists that the runtime takes."""

import dataclasses
import numbers
import types
from collections.abc import Hashable, Iterable, Iterator, ValuesView
from typing import Any, NamedTuple

from tenon._conversion import asarray
from tenon._core import Tensor
from tenon._runtimes import default_runtime


class Branch(NamedTuple):
    kind: Any
    keys: tuple[Hashable, ...]
    members: tuple["Structure", ...]
    key_texts: str = ""  # The keys 1, 1.0 and True are equal.


class Static(NamedTuple):
    """Anything else. It has its type and text, as 1, 1.0 and True are equal, as are both zeros."""

    kind: type
    text: str
    value: Any


_UNCHANGING = (type(None), type(...), type, types.FunctionType, types.ModuleType)

# None stands for a tensor.
Structure = Branch | Static | None


def flatten(tree: object, *, only_tensors: bool = False) -> tuple[list[Tensor], Structure]:
    """Other libraries' arrays become tensors, in the runtime of the first that is one."""
    arrays: list[Any] = []
    structure = _walk(tree, arrays, only_tensors)
    own = [x for x in arrays if isinstance(x, Tensor)]
    if len(own) == len(arrays):
        return own, structure
    device = own[0].device if own else default_runtime().device()
    return [x if isinstance(x, Tensor) else asarray(x, device=device) for x in arrays], structure


def _walk(node: object, arrays: list[Any], only_tensors: bool) -> Structure:
    """As a closure that names itself, it would hold the arrays until garbage is collected."""
    if isinstance(node, Tensor) or hasattr(node, "__dlpack__"):
        arrays.append(node)
        return None
    kind: Any
    keys: tuple[Hashable, ...] = ()
    members: Any = node
    if isinstance(node, (tuple, list)):
        kind = type(node)
    elif isinstance(node, ValuesView):
        kind = list
    elif isinstance(node, dict):
        kind, keys, members = dict, tuple(node), node.values()
    elif only_tensors and node is not None:
        name = type(node).__name__
        raise TypeError(f"expected tensors, or tuples, lists and dicts of them, not a {name}")
    elif isinstance(node, slice):
        kind, members = _slice, (node.start, node.stop, node.step)
    else:
        return Static(type(node), _numbers_in(node), node)
    walked = tuple(_walk(member, arrays, only_tensors) for member in members)
    return Branch(kind, keys, walked, repr(keys) if keys else "")


def _slice(members: list[Any]) -> slice:
    return slice(*members)


def _parts(value: Any) -> Iterable[Any]:
    """What a value that is compared by its contents holds."""
    if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
        return [value.__self__]
    if isinstance(value, (tuple, frozenset)):
        return value
    kind: Any = type(value)
    if dataclasses.is_dataclass(kind) and kind.__hash__ is not None:
        return [getattr(value, field.name) for field in dataclasses.fields(kind)]
    return ()


def _numbers_in(value: object) -> str:
    if isinstance(value, numbers.Number):
        return repr(value)
    return " ".join(map(_numbers_in, _parts(value)))


def check_values(structure: Structure) -> None:
    """Refuses what could change unseen, after it was captured."""
    if isinstance(structure, Branch):
        for member in structure.members:
            check_values(member)
    elif structure is not None:
        _check_value(structure.value)


def _check_value(value: object) -> None:
    kind: Any = type(value)
    if not isinstance(value, _UNCHANGING) and kind.__hash__ in (None, object.__hash__):
        raise TypeError(
            f"a {kind.__name__} could change unseen, so it cannot be an argument of a compiled "
            "function, nor part of one; pass its tensors and numbers instead"
        )
    for part in _parts(value):
        _check_value(part)


def unflatten(structure: Structure, tensors: list[Tensor]) -> Any:
    return tensors[0] if structure is None else _rebuild(structure, iter(tensors))


def _rebuild(structure: Structure, tensors: Iterator[Tensor]) -> Any:
    if structure is None:
        return next(tensors)
    if isinstance(structure, Static):
        return structure.value
    members = [_rebuild(member, tensors) for member in structure.members]
    if structure.kind is dict:
        return dict(zip(structure.keys, members, strict=True))
    return getattr(structure.kind, "_make", structure.kind)(members)


def spread(structure: Structure, tree: Any, what: str) -> Iterator[Any]:
    """For each tensor, what `tree` has in its place, or in that of a container around it."""
    if structure is None:
        yield tree
    elif isinstance(structure, Static):
        if tree is not None and isinstance(structure.value, (numbers.Number, range)):
            raise TypeError(
                f"{structure.value!r} is no tensor, so it cannot have {what}; give None in its "
                "place, or convert it, or its list, with asarray"
            )
    else:
        if isinstance(tree, dict):
            tree = [tree[key] for key in structure.keys]
        parts = tree if isinstance(tree, (tuple, list)) else [tree] * len(structure.members)
        if len(parts) != len(structure.members):
            raise ValueError(f"expected {len(structure.members)} members, not {len(parts)}")
        for member, part in zip(structure.members, parts, strict=True):
            yield from spread(member, part, what)
