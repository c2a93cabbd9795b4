"""Writes docs/onnx-operators.md from the plugin's table: python3 tests/docs/onnx_operators.py."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "onnx-operators.md"
INTRODUCTION = """\
# ONNX operators

<!-- Generated from plugins/onnx/operators by tests/docs/onnx_operators.py. -->

The [plugin `onnx`](onnx.md) has these operators, in each of their versions from opset 7 on.
A family is a file of [plugins/onnx/operators](../plugins/onnx/operators).

| Family | Operators | Of the domain `com.microsoft` |
| --- | --- | --- |
"""


def render():
    rows = []
    for path in sorted((ROOT / "plugins/onnx/operators").glob("*.cpp")):
        found = sorted(re.findall(r'table\.add\(\s*"(com\.microsoft\.)?(\w+)"', path.read_text()))
        cells = [", ".join(x for domain, x in found if bool(domain) == own) for own in (0, 1)]
        if found:
            rows.append(f"| {path.stem} | {' | '.join(cells)} |\n")
    return INTRODUCTION + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(render())
