"""Small ONNX files for the fuzzer to start from, encoded here so that it needs no package."""

import re
import struct
from pathlib import Path

OPERATORS = Path(__file__).resolve().parents[2] / "plugins/onnx/operators"


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Each field is its number and an integer, text or bytes."""

    def encode(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        payload = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(payload)) + payload

    return b"".join(encode(*field) for field in fields)


def node(kind, inputs, outputs, *attributes, domain=""):
    names = [*((1, name) for name in inputs), *((2, name) for name in outputs)]
    return 1, message(*names, (4, kind), (7, domain), *((5, message(*x)) for x in attributes))


def port(number, name, *shape):
    sizes = message(*((1, message((1, size))) for size in shape))
    return number, message((1, name), (2, message((1, message((1, 1), (2, sizes))))))


def floats(name, *shape, count):
    values = struct.pack(f"<{count}f", *range(count))
    return 5, message(*((1, size) for size in shape), (2, 1), (8, name), (9, values))


def model(*parts, functions=()):
    weights = [
        floats("w", 2, 2, 2, 2, count=16),
        (5, message((1, 2), (2, 7), (7, 1), (7, -1), (8, "i"))),
    ]
    graph = message(*parts, *weights, port(11, "x", 1, 2, 4, -1), port(12, "y"))
    return message((1, 10), (8, message((2, 21))), (7, graph), *((25, x) for x in functions))


def operator_names():
    text = "".join(path.read_text() for path in sorted(OPERATORS.glob("*.cpp")))
    return re.findall(r'table\.add\(\s*"([\w.]+)"', text)


def onnx_seeds(_release):
    for number, name in enumerate(operator_names()):
        domain, _, kind = name.rpartition(".")
        yield model(
            node(
                kind,
                ["x", "xw", "xi", "xww"][number % 4],
                "y",
                [(1, "axis"), (3, 1)],
                domain=domain,
            )
        )
    body = message(
        node("Add", "hx", "n"),
        *((11, message((1, x))) for x in "kch"),
        port(12, "c"),
        port(12, "n"),
    )
    yield model(node("Loop", ["", "", "x"], "y", [(1, "body"), (6, body)]))
    inner = node("Softmax", "a", "b", [(1, "axis"), (21, "own")])[1]
    function = message((1, "f"), (10, "d"), (4, "a"), (5, "b"), (7, inner))
    yield model(node("f", "x", "y", [(1, "own"), (3, 2)], domain="d"), functions=[function])
    yield model(node("MatMul", "xm", "y"), floats("m", 2, 160, count=320))
