"""The inputs that each fuzz target starts from, and the words that it inserts."""

import io
import json
import math
import struct
import subprocess
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from onnx_seeds import onnx_seeds, operator_names

CONFIGS = Path(__file__).resolve().parents[2] / "configs"
NPY_CODES = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"
SAFETENSORS_CODES = "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64 C64"
SIZES = "0 1 -1 2147483648 4294967296 1152921504606846976 9223372036854775807 9223372036854775808"
JSON = r'null true false [] {} [[[[[[[[ 1.0 1e999 "": \u0000 \u001b \ud800 é'


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def npy(code, shape, fortran=False, version=1):
    header = f"{ ({'descr': code, 'fortran_order': fortran, 'shape': shape}) }\n".encode()
    size = struct.pack("<H" if version == 1 else "<I", len(header))
    data = bytes(range(32, 32 + math.prod(shape) * int(code[2:])))
    return b"\x93NUMPY" + bytes([version, 0]) + size + header + data


def npz(members, compression):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return file.getvalue()


def npy_seeds(_release):
    for i, code in enumerate(NPY_CODES.split()):
        yield npy("<" + code, [(), (3,), (0, 2)][i % 3], version=1 + (i % 5 == 0))
        yield npy(">" + code, (2, 2), fortran=True)
    yield npy("|u1", (1,) * 32)
    one = {"a.npy": npy("<f4", (2,))}
    several = {"d/": b"", "d/é.npy": npy(">i2", (2, 3), True), "b": npy("|b1", (0,))}
    others = {"meta.json": b"{}", "text.npy": npy("|S2", (2,))}
    for members in ({}, one, one | others, one | several, one | {"__MACOSX/._a.npy": b"?"}):
        for compression in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            yield npz(members, compression)
            with mock.patch.multiple(zipfile, ZIP64_LIMIT=20, ZIP_FILECOUNT_LIMIT=0):
                yield npz(members, compression)


def tensor_members(*tensors):
    """The header's members for tensors that are given by name, code and shape, and their bytes."""
    members, end = {}, 0
    for name, code, shape in tensors:
        size = math.prod(shape) * int(code.lstrip("BCFILOU") or 8) // 8
        members[name] = {"dtype": code, "shape": shape, "data_offsets": [end, end + size]}
        end += size
    return members, bytes(i % 100 for i in range(end))


def safetensors(members, data):
    return struct.pack("<Q", len(compact(members))) + compact(members) + data


def safetensors_seeds(_release):
    for code in SAFETENSORS_CODES.split():
        yield safetensors(*tensor_members(("a", code, [2]), ("none", code, [0, 3])))
    members, data = tensor_members(("a", "U8", [2]), ("b", "F32", []))
    for code in ("F8_E4M3", "F8_E5M2", "F8_E8M0", "F4"):
        yield safetensors(members | {"a": members["a"] | {"dtype": code}}, data)
    members, data = tensor_members(("a", "U8", []), ("é", "F32", [2, 1]), ("c", "I16", [1] * 32))
    members["a"]["more"] = {"list": [None, True, -1, 0.5, "text"]}
    for metadata in (None, {"key": "value", "": "\n"}):
        yield safetensors({"__metadata__": metadata} | members, data)
        yield safetensors({"__metadata__": metadata}, b"")


def gguf_text(text):
    return struct.pack("<Q", len(text)) + text


def gguf(items, tensors=(), data=b""):
    """Items are a key, a type and bytes. Tensors are sizes, a type and an offset."""
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(items))
    for key, kind, value in items:
        header += gguf_text(key) + struct.pack("<I", kind) + value
    for number, (sizes, kind, offset) in enumerate(tensors):
        header += gguf_text(b"t%d" % number)
        header += struct.pack(f"<I{len(sizes)}QIQ", len(sizes), *sizes, kind, offset)
    return header + bytes(-len(header) % 32) + data


def gguf_seeds(_release):
    for kind in range(41):
        yield gguf([], [([256, 1], kind, 0)], bytes(range(256)) * 2)
    yield gguf([], [([32], 2, 0), ([2, 0], 0, 0), ([], 1, 32)], bytes(64))
    for kind, size in enumerate([1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8]):
        members = struct.pack("<IQ", kind, 2) + bytes(2 * size)
        yield gguf([(b"one", kind, bytes(size)), (b"list", 9, members)])
    for key in b"general.alignment", b"split.count":
        yield gguf([(key, 4, struct.pack("<I", 2)), (b"name", 8, gguf_text(b"\xc3\xa9"))])


def shards_seeds(_release):
    """See shards.cpp for the shards."""
    for weight_map in ({}, {"a": "1"}, {"a": "./1", "b": "2", "both": "2"}, {"a": "../0"}):
        yield compact({"metadata": {"total_size": 8}, "weight_map": weight_map})


def sample_sketch(op, sample):
    usual = "float32" if "float32" in op["dtypes"] else op["dtypes"][0]
    inputs = [
        {"name": f"x{i}", "dtype": given["dtype"] or (declared["dtypes"] or [usual])[0]}
        | {"shape": given["shape"]}
        for i, (given, declared) in enumerate(zip(sample["inputs"], op["inputs"] * 9, strict=False))
    ]
    attributes = {name: x for name, x in sample["attributes"].items() if name != "device"}
    node = {"op": op["name"], "inputs": [*range(len(inputs))], "attributes": attributes}
    return {"inputs": inputs, "nodes": [node]}


def graph_seeds(release):
    """Every sample of every op, and then what those lack. See sketch.hpp."""
    report = subprocess.check_output([release / "bin" / "tenon", "ops", "--json"])
    for op in json.loads(report):
        if op["plugin"] == "tenon":
            yield from (compact(sample_sketch(op, sample)) for sample in op["samples"])
    row = {"dtype": "float64", "shape": [3]}
    whole = {
        "version": "1",
        "tensors": tensor_members(("w", "F64", [3]), ("c", "F64", [2]))[0],
        "default_dtypes": {"integer": "int32", "floating": "float64", "complex": "complex128"},
        "plugins": [{"name": "tenon", "version": "0", "ops": ["add", "exp", "mean", "sum"]}],
        "inputs": [{"name": "x", "dtype": "int8", "shape": [3]}],
        "parameters": [{"name": "w", "requires_grad": True} | row],
        "constants": [
            {"dtype": "float64", "number": 0.5},
            {"dtype": "complex128", "shape": [], "tensor": "c"},
        ],
        "nodes": [
            {"op": "exp", "inputs": [0], "outputs": [row]},
            {"op": "mean", "inputs": [0], "outputs": [row | {"shape": []}]},
            {"op": "sum", "inputs": [0], "outputs": [{"dtype": "int32", "shape": []}]},
            {"op": "add", "inputs": [1, 2], "detached": True},
            {"op": "add", "inputs": [4, 3]},
        ],
    }
    yield compact(whole)
    view = {"tensor": "w", "offset": 16, "strides": [-1]}
    derived = {"from": "w", "calls": [{"op": "flip", "attributes": {"axis": [0]}}]}
    tied = [
        {"name": key, "requires_grad": True, key: tie} | row
        for key, tie in (("view", view), ("derived", derived))
    ]
    nodes = [{"op": "add", "inputs": [2, 3]}]
    yield compact(whole | {"parameters": whole["parameters"] + tied, "nodes": nodes})
    yield compact(whole | {"outputs": [{"name": "y", "value": 8}, {"name": "z", "value": 2}]})


def einsum_seeds(_release):
    chain = ",".join(chr(0x3B1 + i) + chr(0x3B2 + i) for i in range(10))
    usual = ["", "ii", "ij,jk->ik", "...ii,j...->j...", "a b, bc,cd ,d", "iij,jk,kl,li->"]
    for subscripts in [*usual, chain, "Za,Zb,ZZ->abZ", "a,b,c,d,e,f,g,h,i", "中😀,😀->中"]:
        yield subscripts.encode()
        yield subscripts.encode() + b"\0" + bytes([1, 2, 0, 2, 1, 1])


def config_seeds(_release):
    for path in sorted(CONFIGS.glob("*.json")):
        if path.name != "schema.json":
            yield path.read_bytes()
    yield b'\xef\xbb\xbf// A comment\r\n{"fallback": /* or */ "allow", "profile": true}'
    yield compact({"profile": "trace.json", "plugin_dirs": [".", "a/b", "config.json"]})
    yield compact({"plugins": {"acme": {"enabled": False, "a/b~": [1.5]}}, "devices": ["acme:1"]})
    yield compact({"plugins": {"cpu": {"required": True, "threads": 2.0, "cache_limit": "1.5 kB"}}})


def schema_words(value):
    """The keys and choices of the config's schema, as JSON."""
    if isinstance(value, dict):
        yield from (
            compact(word) for word in [*value.get("properties", []), *value.get("enum", [])]
        )
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from schema_words(member)


def words(*texts):
    return [word.encode() for text in texts for word in text.split()]


@dataclass(frozen=True)
class Target:
    seeds: Callable[[Path], Iterable[bytes]]  # Given the folder of the release build.
    words: list[bytes]
    longest: int


TARGETS = {
    "config": Target(
        config_seeds,
        words(JSON, SIZES, "// /* */ KiB GB Mi :0 cpu gpu")
        + sorted(set(schema_words(json.loads((CONFIGS / "schema.json").read_text())))),
        1024,
    ),
    "einsum": Target(einsum_seeds, words("... -> , ,a ,ab aa Z é 中 😀"), 256),
    "gguf": Target(gguf_seeds, [b"\xff" * 8, b"\xff" * 7 + b"\x7f", bytes(7) + b"\x80"], 1024),
    "graph": Target(graph_seeds, words(JSON, SIZES, "... -> ,"), 2048),
    "npy": Target(
        npy_seeds,
        words(NPY_CODES, SIZES, "'descr' 'shape' 'fortran_order' True False u' L, 1, () O V2 U3 M8")
        + words(".npy /data.pkl .DS_Store __MACOSX/ /._ ../ PK\1\2 PK\3\4 PK\5\6 PK\6\6 PK\6\7")
        + [b"\xff" * 4, b"\xff" * 8],
        1024,
    ),
    "onnx": Target(
        onnx_seeds,
        [
            *words(
                *operator_names(),
                "axes pads strides kernel_shape dilations group to mode value perm",
            ),
            b"\xff" * 9 + b"\x01",
            b"\xff" * 8 + b"\x7f",
        ],
        2048,
    ),
    "safetensors": Target(
        safetensors_seeds,
        words(SAFETENSORS_CODES, SIZES, JSON, '"dtype": "shape": "data_offsets": "__metadata__":'),
        1024,
    ),
    "shards": Target(shards_seeds, words(JSON, '"weight_map": "a" "b" "both" ../ ./ / 0 1 2'), 512),
}
