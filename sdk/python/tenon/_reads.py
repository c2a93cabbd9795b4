"""What a function reads besides its arguments, so that no graph of it outlives a change of that.

The search starts from the function's code. It follows the variables and attributes that the code
names, the members of containers, and the functions among all those.
"""

import gc
import numbers
import operator
import site
import sys
import weakref
from collections import ChainMap, UserDict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from types import (
    BuiltinMethodType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, ClassVar, NamedTuple

from tenon._names import SIZE, UNNAMED, WHOLE, Use, merge, names_in

_PLAIN = (int, float, complex, str, bytes, type(None))
_MAPPINGS = (dict, UserDict, ChainMap, MappingProxyType)
_WRAPPERS = (MethodType, BuiltinMethodType, partial, property, staticmethod, classmethod)
_CONSTRUCTORS = {"__new__", "__init__"}
# Those of a dataclass name all of its fields.
_DESCRIPTIONS = {"__repr__", "__eq__", "__hash__"}
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), str(Path(__file__).parent))


class _Place(NamedTuple):
    read: Callable[[], Any]
    value: Any


# By the identity of what holds each, and its name there.
_Places = dict[tuple[int, str], _Place]


class Reads:
    """What a function, and any that it is given in `arguments`, could read when it last ran."""

    _all: ClassVar[set[weakref.ref["Reads"]]] = set()

    def __init__(self, function: Callable[..., Any], arguments: object) -> None:
        self._function, self._arguments = function, arguments
        self._places: _Places = {}
        self._all.add(weakref.ref(self, self._all.discard))

    def run(self, /, *arguments: Any, **keywords: Any) -> Any:
        before = _Search(self._function, self._arguments).places
        result = self._function(*arguments, **keywords)
        self._places = _Search(self._function, self._arguments).places
        # Functions that share a log or a layer would have each other captured without end.
        for key, old in before.items():
            if not _is_same(old.value, value := _value_of(old.read)):
                for other in filter(None, map(operator.call, self._all.copy())):
                    if key in other._places and _is_same(other._places[key].value, old.value):
                        other._places[key] = _Place(old.read, value)
        return result

    def changed(self) -> str | None:
        """The name of something that now has another value."""
        for key, (read, value) in self._places.items():
            if (now := _value_of(read)) is not value and not _is_same(now, value):
                return key[1]
        return None


def _value_of(read: Callable[[], Any]) -> Any:
    """None for an empty cell, a dead proxy and the like, which the function may never touch."""
    try:
        return read()
    except Exception:
        return None


def _is_same(a: Any, b: Any) -> bool:
    kind = type(a)
    if a is b or kind is not type(b):
        return a is b
    if issubclass(kind, tuple):
        return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_is_same, a, b)))
    if kind in (int, str, bytes):
        return bool(a == b)
    # The two zeros are equal, and NaN is not equal to itself.
    return issubclass(kind, numbers.Number) and repr(a) == repr(b)


def _attribute(holder: object, name: str) -> Any:
    return vars(holder).get(name)


class _Search:
    def __init__(self, function: Any, arguments: object) -> None:
        self._package = str(getattr(function, "__module__", "")).partition(".")[0]
        self._attributes: dict[str, set[Use]] = {"__wrapped__": {WHOLE}}
        # Each function that is found may name more attributes of what was found before it.
        known = 0
        while (count := sum(map(len, self._attributes.values()))) > known:
            known = count
            self.places: _Places = {}
            seen: dict[int, object] = {}
            due = [arguments, function]
            while due:
                value = due.pop()
                if type(value) not in _PLAIN and id(value) not in seen:
                    seen[id(value)] = value
                    due.extend(self._visit(value))

    def _is_own(self, module: object) -> bool:
        """Whether it is the user's. A library's caches and counters are no part of the result."""
        package = str(module).partition(".")[0]
        if package == "tenon" or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self._package or not file.startswith(_INSTALLED)

    def _watch(self, holder: object, name: str, read: Callable[[], Any]) -> Any:
        self.places[id(holder), name] = place = _Place(read, _value_of(read))
        return place.value

    def _follow(
        self, holder: object, name: str, read: Callable[[], Any], uses: set[Use]
    ) -> Iterator[Any]:
        """Watches a name. Of a container that it holds, only the parts that are used count."""
        value = self._watch(holder, name, read)
        is_plain = type(value) in (dict, list) or _is_array(value)
        if WHOLE in uses or not is_plain or (uses != {SIZE} and type(value) is not dict):
            yield value
            return
        for use in uses:
            if use == SIZE:
                self._watch(value, f"len({name})", partial(len, value))
            else:
                yield self._watch(value, f"{name}[{use[0]!r}]", partial(value.get, use[0]))

    def _visit(self, value: Any) -> Iterator[Any]:
        """Watches what can change in it, and gives what it leads to."""
        kind = type(value)
        yield from self._members(value)
        if kind is FunctionType:
            yield from self._variables(value)
        if issubclass(kind, type):
            yield from self._methods(value, _DESCRIPTIONS)
        elif not issubclass(kind, ModuleType) or self._is_own(value.__name__):
            yield from self._methods(kind, _DESCRIPTIONS | _CONSTRUCTORS)
            space = _value_of(partial(vars, value))
            is_record = kind.__name__.endswith("Namespace") or self._is_own(kind.__module__)
            if is_record and UNNAMED in self._attributes:
                yield space
            for name, uses in self._attributes.items():
                if isinstance(getattr(kind, name, None), MemberDescriptorType):
                    yield from self._follow(value, name, partial(getattr, value, name), uses)
                # An attribute of its own may come to hide one of its class.
                elif space is not None and (name in space or hasattr(kind, name)):
                    yield from self._follow(value, name, partial(_attribute, value, name), uses)

    def _members(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        members: Iterable[Any] | None = None
        name = f"the contents of a {kind.__name__}"
        if issubclass(kind, tuple):
            members = value
        elif issubclass(kind, (list, set, deque)):
            members = self._watch(value, name, partial(tuple, value))
        elif issubclass(kind, _MAPPINGS):
            members = self._watch(value, name, lambda: (*value, *value.values()))
        elif issubclass(kind, _WRAPPERS):
            members = gc.get_referents(value)
        elif _is_array(value) and getattr(value, "mode", None) != "r":  # Not a file only read.
            self._watch(value, name, value.tobytes)
        return () if members is None else members

    def _methods(self, kind: type, left_out: set[str]) -> Iterator[Any]:
        """And the other attributes of a class."""
        for base in (base for base in kind.__mro__ if self._is_own(base.__module__)):
            for name, uses in self._attributes.items():
                if hasattr(base, name):
                    yield from self._follow(base, name, partial(vars(base).get, name), uses)
            # Code calls these without naming them.
            for name, member in vars(base).items():
                if name.endswith("__") and type(member) is FunctionType and name not in left_out:
                    yield member

    def _variables(self, function: FunctionType) -> Iterator[Any]:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        readers = {name: partial(getattr, cell, "cell_contents") for name, cell in cells.items()}
        space = function.__globals__
        if not self._is_own(space.get("__name__")):
            yield from filter(callable, map(_value_of, readers.values()))  # As in a decorator.
            return
        # A notebook reloads a function by giving it new code.
        names = names_in(self._watch(function, "code", partial(getattr, function, "__code__")))
        merge(self._attributes, names.attributes)
        yield from (function.__defaults__, function.__kwdefaults__)
        yield from map(sys.modules.get, names.modules)
        for name, uses in names.variables.items():
            read = readers.get(name, partial(space.get, name))
            yield from self._follow(cells.get(name, space), name, read, uses)


def _is_array(value: object) -> bool:
    """Whether it is NumPy's, of which a graph holds a copy."""
    return hasattr(type(value), "setflags")
