"""What a function reads besides its arguments, so that a graph of it is not used once that changes.

The search starts from the function's code. It follows the variables and attributes that the code
names, the members of containers, and the functions among all those.
"""

import dis
import functools
import gc
import operator
import site
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from tenon._core import Tensor

_PLAIN = (int, float, complex, str, bytes, type(None))
_WRAPPERS = (MethodType, partial, property, staticmethod, classmethod)
# Code calls these methods without naming them.
_SPECIAL = {"__call__", "__getitem__", "__iter__", "__getattr__"}
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), str(Path(__file__).parent))

# By the identity of what holds it and its name there: how to read a value, and what that gave.
_Places = dict[tuple[int, str], tuple[Callable[[], Any], Any]]


class Reads:
    """What a function, and any that it is given in `arguments`, could read when it last ran."""

    def __init__(self, function: Callable[..., Any], arguments: object) -> None:
        self._function, self._arguments = function, arguments
        self._places: list[tuple[Callable[[], Any], Any]] = []

    def run(self, /, *arguments: Any, **keywords: Any) -> Any:
        before = _Search(self._function, self._arguments).places
        result = self._function(*arguments, **keywords)
        # What it changes itself, such as a count, would have it captured again and again.
        self._places = [
            (read, value)
            for key, (read, value) in _Search(self._function, self._arguments).places.items()
            if key not in before or _is_same(before[key][1], value) or _has_tensor(value)
        ]
        return result

    def have_changed(self) -> bool:
        for read, value in self._places:
            if (now := read()) is not value and not _is_same(now, value):
                return True
        return False


def _is_same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple):
        return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_is_same, a, b)))
    # The two zeros are equal, and NaN is not equal to itself.
    return (
        repr(a) == repr(b) if isinstance(a, float | complex) else isinstance(a, _PLAIN) and a == b
    )


def _has_tensor(value: object) -> bool:
    return any(isinstance(x, Tensor) for x in (value if isinstance(value, tuple) else [value]))


@functools.lru_cache(1024)
def _names_in(code: CodeType) -> tuple[set[str], set[str]]:
    """The global variables and the attributes that it loads."""
    steps = list(dis.get_instructions(code))
    variables = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    loads = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
    attributes = {step.argval for step in steps if step.opname in loads}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = _names_in(constant)
            variables |= inner[0]
            attributes |= inner[1]
    return variables, attributes


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # It is empty.
        return None


class _Search:
    def __init__(self, function: Any, arguments: object) -> None:
        self.places: _Places = {}
        self._packages: set[str] = set()  # Those that are searched although they are installed.
        self._add_package(function)
        self._attributes = {"__wrapped__", *_SPECIAL}
        # Each function that is found may name more attributes of what was found before it.
        known = 0
        while known < len(self._attributes):
            known = len(self._attributes)
            seen: dict[int, object] = {}
            due = [arguments, function]
            while due:
                value = due.pop()
                if type(value) not in _PLAIN and id(value) not in seen:
                    seen[id(value)] = value
                    due.extend(self._visit(value))

    def _add_package(self, function: Any) -> None:
        package = str(getattr(function, "__module__", "")).partition(".")[0]
        if package != __package__ and package not in sys.stdlib_module_names:
            self._packages.add(package)

    def _is_own(self, module: object) -> bool:
        """Whether it is the user's. A library's caches and counters are no part of the result."""
        package = str(module).partition(".")[0]
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package in self._packages or not (
            package in sys.stdlib_module_names or file.startswith(_INSTALLED)
        )

    def _watch(self, holder: object, name: str, read: Callable[[], Any]) -> Any:
        self.places[id(holder), name] = (read, value := read())
        return value

    def _watch_names(self, holder: object, space: Mapping[str, Any], names: set[str]) -> list[Any]:
        return [self._watch(holder, x, partial(space.get, x)) for x in names]

    def _visit(self, value: Any) -> Iterator[Any]:
        """Watches what can change in it, and gives what it leads to."""
        yield from self._members(value)
        if isinstance(value, FunctionType):
            yield from self._variables(value)
        if isinstance(value, type):
            own = [kind for kind in value.__mro__ if self._is_own(kind.__module__)]
            for kind in own:
                yield from self._watch_names(kind, vars(kind), self._attributes & {*vars(kind)})
        elif not isinstance(value, ModuleType) or self._is_own(value.__name__):
            yield type(value)
            if isinstance(space := getattr(value, "__dict__", None), dict):
                # An attribute of its own may come to hide one of its class.
                names = {x for x in self._attributes if x in space or hasattr(type(value), x)}
                yield from self._watch_names(value, space, names - _SPECIAL)
            if hasattr(type(value), "__slots__"):
                for name in self._attributes:
                    if isinstance(getattr(type(value), name, None), MemberDescriptorType):
                        yield self._watch(value, name, partial(getattr, value, name, None))

    def _members(self, value: Any) -> Iterable[Any]:
        members: Iterable[Any] = ()
        if isinstance(value, tuple):
            members = value
        elif isinstance(value, list | set | deque):
            members = self._watch(value, "", partial(tuple, value))
        elif isinstance(value, dict):
            members = self._watch(value, "", lambda: (*value, *value.values()))
        elif isinstance(value, _WRAPPERS):
            members = gc.get_referents(value)
        elif hasattr(type(value), "setflags") and value.flags.writeable:
            # A graph holds a copy of a NumPy array.
            self._watch(value, "", value.tobytes)
        return members

    def _variables(self, function: FunctionType) -> Iterator[Any]:
        cells = function.__closure__ or ()
        if not self._is_own(function.__globals__.get("__name__")):
            yield from (x for x in map(_contents, cells) if callable(x))  # As in a decorator.
            return
        variables, attributes = _names_in(function.__code__)
        self._attributes |= attributes
        yield from (function.__defaults__, function.__kwdefaults__)
        yield from self._watch_names(function.__globals__, function.__globals__, variables)
        yield from (self._watch(cell, "", partial(_contents, cell)) for cell in cells)
