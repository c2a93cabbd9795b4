"""The names that a function's code loads, and how much it uses of what each holds."""

import dis
import functools
from collections import defaultdict
from types import CodeType
from typing import NamedTuple

# A use is one of these, or the key of `name["key"]` in a tuple.
WHOLE, SIZE = "whole", "size"
Use = str | tuple[object]

# Among the attributes, it says that the code reads some without naming them.
UNNAMED = "*"

_REFLECTION = ("getattr", "vars", "__dict__", "asdict", "astuple")
_VARIABLES = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")


class Names(NamedTuple):
    variables: dict[str, set[Use]]
    attributes: dict[str, set[Use]]
    modules: set[str]  # Those that it imports.


@functools.lru_cache(1024)
def names_in(code: CodeType) -> Names:
    """Those of the functions that it defines are included."""
    names = Names(defaultdict(set), defaultdict(set), set())
    steps = list(dis.get_instructions(code))
    for i, step in enumerate(steps):
        if step.opname in _VARIABLES:
            names.variables[step.argval].add(_use(steps, i))
        elif step.opname in _ATTRIBUTES:
            names.attributes[step.argval].add(_use(steps, i))
        elif step.opname == "IMPORT_NAME":
            names.modules.add(step.argval)
        if step.opname == "MATCH_CLASS" or (
            step.opcode in dis.hasname and step.argval in _REFLECTION
        ):
            names.attributes[UNNAMED].add(WHOLE)
    for inner in (names_in(x) for x in code.co_consts if isinstance(x, CodeType)):
        merge(names.variables, inner.variables)
        merge(names.attributes, inner.attributes)
        names.modules.update(inner.modules)
    for local in code.co_cellvars:
        names.variables.pop(local, None)
    return names


def merge(target: dict[str, set[Use]], source: dict[str, set[Use]]) -> None:
    for name, uses in source.items():
        target.setdefault(name, set()).update(uses)


def _use(steps: list[dis.Instruction], i: int) -> Use:
    """Of the value that step `i` loads. Instructions that it does not know may use all of it."""
    before, after, then = (steps[min(i + offset, len(steps) - 1)] for offset in (-1, 1, 2))
    if after.opname == "LOAD_CONST" and (then.opname == "BINARY_SUBSCR" or then.argrepr == "[]"):
        return (after.argval,) if isinstance(after.argval, str) else WHOLE
    is_measured = before.opname == "LOAD_GLOBAL" and before.argval == "len"
    if is_measured and after.opname in ("PRECALL", "CALL"):
        return SIZE
    is_described = after.opname == "LOAD_ATTR" and after.argval in ("shape", "ndim", "dtype")
    return SIZE if is_described else WHOLE
