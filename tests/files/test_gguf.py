"""GGUF files as PyPI's gguf writes them, and the 8-bit floats of safetensors."""

import struct
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from test_formats import assert_same, random_array

Type = gguf.GGMLQuantizationType
ENCODED = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL", "IQ4_XS", "MXFP4"]
ENCODED += [f"Q{bits}_K" for bits in range(2, 7)]
ONES = np.ones((2, 32), "f4")


def write(tensors, prepare=lambda writer: None, **options):
    writer = gguf.GGUFWriter("m.gguf", "llama", **options)
    prepare(writer)
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path("m.gguf")


@pytest.mark.parametrize("alignment", [8, 32, 256])
def test_every_type_converts_to_the_references_values(tenon, alignment):
    tensors = {
        name: (random_array((2, 3, 2 * gguf.GGML_QUANT_SIZES[Type[name]][1]), "u1"), Type[name])
        for name in ENCODED
    }
    plain = {
        code: random_array((3, 5), code) for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8")
    }
    write(
        tensors | {name: (x, None) for name, x in plain.items()},
        lambda w: w.add_custom_alignment(alignment),
    )
    tenon("convert", "m.gguf", "m.npz")
    actual = dict(np.load("m.npz"))
    for name, (data, kind) in tensors.items():
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(
                actual.pop(name), gguf.dequantize(data, kind), strict=True
            )
    assert_same(actual, plain)


def test_metadata_becomes_text_and_a_dtype_can_be_chosen(tenon):
    def prepare(writer):
        writer.add_int16("small", -3)
        writer.add_uint64("large", 2**64 - 1)
        writer.add_float32("real", 0.5)
        writer.add_bool("flag", True)
        writer.add_array("words", ["é", '"'])

    write({"w": (gguf.quantize(ONES, Type.Q4_0), Type.Q4_0)}, prepare)
    tenon("convert", "m.gguf", "m.safetensors", "--dtype", "float16")
    assert_same(load_file("m.safetensors"), {"w": ONES.astype("f2")})
    with safe_open("m.safetensors", "numpy") as file:
        assert file.metadata() == {
            "general.architecture": "llama",
            "small": "-3",
            "large": str(2**64 - 1),
            "real": "0.5",
            "flag": "true",
            "words": '["é","\\""]',
        }


def test_the_first_file_of_several_opens_them_all(tenon):
    tensors = {name: ONES * i for i, name in enumerate("abc")}
    write({name: (x, None) for name, x in tensors.items()}, split_max_tensors=2)
    first, second = (f"m-0000{i}-of-00002.gguf" for i in (1, 2))
    tenon("convert", first, "m.npz")
    assert_same(dict(np.load("m.npz")), tensors)
    assert "-00001-of-00002.gguf" in tenon("convert", second, "x.npz", status=1).stderr
    Path(second).unlink()
    assert second in tenon("convert", first, "x.npz", status=1).stderr


def test_an_unknown_type_is_named(tenon):
    write({"w": (np.zeros((1, 66), "u1"), Type.IQ2_XXS), "x": (ONES, None)})
    assert '"w"' in tenon("convert", "m.gguf", "m.npz", status=1).stderr
    assert not Path("m.npz").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"GGUF\3\0\0\0", b"GGUF\1\0\0\0", "version 1"),
        (b"GGUF\3\0\0\0", b"GGUF\0\0\0\3", "big-endian"),
        (b"\3\0\0\0" + struct.pack("<Q", 1), b"\3\0\0\0" + struct.pack("<Q", 2**60), "tensors"),
        (struct.pack("<Q", 5) + b"llama", struct.pack("<Q", 2**63) + b"llama", "cut short"),
        (b"architecture\x08", b"architecture\x20", "no type of value 32"),
        (struct.pack("<QQ", 32, 2), struct.pack("<QQ", 31, 2), "whole blocks"),
        (struct.pack("<QQ", 32, 2), struct.pack("<QQ", 32, 9), "cut short"),
        (struct.pack("<QQ", 32, 2), struct.pack("<QQ", 2**62, 2**62), '"w"'),
    ],
)
def test_a_malformed_file_is_refused_with_its_cause(tenon, old, new, message):
    path = write({"w": (gguf.quantize(ONES, Type.Q8_0), Type.Q8_0)})
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    assert message in tenon("convert", path, "m.npz", status=1).stderr


def test_it_is_neither_written_nor_run(tenon):
    path = write({"w": (ONES, None)})
    assert "does not write it" in tenon("convert", path, "n.gguf", status=2).stderr
    assert "no graph" in tenon("graph", path, status=1).stderr


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_every_8_bit_float_of_safetensors_is_decoded(tenon, dtype):
    values = np.arange(256, dtype="u1").view(dtype)
    save_file({"all": values.reshape(2, 128), "one": values[60:61].reshape(())}, "m.safetensors")
    tenon("convert", "m.safetensors", "m.npz")
    for name, expected in ("all", values.reshape(2, 128)), ("one", values[60]):
        np.testing.assert_array_equal(np.load("m.npz")[name], expected.astype("f4"), strict=True)
