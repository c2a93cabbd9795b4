"""Files go both ways between Tenon and NumPy, ml_dtypes and the safetensors package."""

import io
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

NUMPY_DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
SHAPES = [(), (0,), (5,), (3, 0, 2), (2, 3, 4)]


def random_array(shape, dtype):
    """Random bits, so that NaN payloads and subnormals are among the values."""
    rng = np.random.default_rng(1)
    dtype = np.dtype(dtype)
    limit = 2 if dtype == np.bool_ else 256
    size = int(np.prod(shape)) * dtype.itemsize
    return rng.integers(limit, size=size, dtype=np.uint8).view(dtype).reshape(shape)


def every_array(dtypes):
    return {f"{np.dtype(d)} {s}": random_array(s, d) for d in dtypes for s in SHAPES}


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, array in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape), name
        assert actual[name].tobytes() == array.tobytes(), name


def load_npz(path):
    with np.load(path) as archive:
        return dict(archive)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version=version)
    return file.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("big_endian", [False, True])
def test_npz_of_every_dtype_layout_and_byte_order(tenon, save, layout, big_endian):
    arrays = every_array(NUMPY_DTYPES)
    stored = {name: array.copy(order=layout) for name, array in arrays.items()}
    if big_endian:
        stored = {name: a.byteswap().view(a.dtype.newbyteorder(">")) for name, a in stored.items()}
    save("in.npz", **stored)
    tenon("convert", "in.npz", "out.npz")
    assert_same(load_npz("out.npz"), arrays)
    assert list(load_npz("out.npz")) == list(arrays)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", SHAPES)
def test_npy_of_every_version(tenon, version, shape):
    array = random_array(shape, "f8")
    Path("in.npy").write_bytes(npy_bytes(array, version))
    tenon("convert", "in.npy", "out.npy")
    mapped = np.load("out.npy", mmap_mode="r")
    assert_same({"x": mapped}, {"x": array})
    assert mapped.offset % 64 == 0


@pytest.mark.parametrize("shape", [(1500, 1001), (2, 3, 400_001), (1_100_000, 2)])
def test_large_big_endian_fortran_arrays_are_read_piece_by_piece(tenon, shape):
    array = random_array(shape, "i4")
    np.save("in.npy", np.asfortranarray(array, ">i4"))
    tenon("convert", "in.npy", "out.npy", "--dtype", "int64")
    np.testing.assert_array_equal(np.load("out.npy"), array.astype("i8"), strict=True)


def test_safetensors_of_every_dtype_keep_their_metadata(tenon):
    arrays = every_array([*NUMPY_DTYPES[:-1], ml_dtypes.bfloat16])
    arrays['größe/"\\\n'] = np.arange(3)
    metadata = {"format": "pt", "notes": '{"a": "é\t😀"}', "": ""}
    save_file(arrays, "in.safetensors", metadata)
    tenon("convert", "in.safetensors", "out.safetensors")
    assert_same(load_file("out.safetensors"), arrays)
    with safe_open("out.safetensors", "numpy") as file:
        assert file.metadata() == metadata


def test_names_survive_between_the_formats(tenon):
    arrays = {
        name: np.arange(3) for name in ["größe", "a/b.c", "x.npy", "..", "a../..b", "x:0", "a b"]
    }
    save_file(arrays, "in.safetensors")
    tenon("convert", "in.safetensors", "middle.npz")
    assert_same(load_npz("middle.npz"), arrays)
    tenon("convert", "middle.npz", "out.safetensors")
    assert_same(load_file("out.safetensors"), arrays)


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", "..\\x", "\\x", "C:\\x"])
def test_no_npz_member_is_written_that_would_unpack_elsewhere(tenon, tmp_path, name):
    arrays = {name: np.arange(3)}
    np.savez("in.npz", **arrays)
    assert "outside the archive" in tenon("convert", "in.npz", "out.npz", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.npz"]
    tenon("convert", "in.npz", "out.safetensors")
    assert_same(load_file("out.safetensors"), arrays)


def test_no_npz_member_is_written_that_loading_would_skip(tenon):
    save_file({"__MACOSX/._x": np.arange(3)}, "in.safetensors")
    assert "would skip it" in tenon("convert", "in.safetensors", "out.npz", status=1).stderr


def test_a_member_whose_name_is_not_utf8_is_refused(tenon):
    np.savez("in.npz", name=np.arange(3))
    Path("in.npz").write_bytes(Path("in.npz").read_bytes().replace(b"name", b"n\x84me"))
    message = tenon("convert", "in.npz", "out.npy", status=1).stderr
    assert 'in.npz: tensor "n\\x84me": its name is not UTF-8' in message


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_zip64_records_are_read(tenon, monkeypatch, save):
    arrays = every_array(["f4"])
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        save("in.npz", **arrays)
    assert b"PK\x06\x06" in Path("in.npz").read_bytes()
    tenon("convert", "in.npz", "out.npz")
    assert_same(load_npz("out.npz"), arrays)


def test_an_archive_may_have_more_members_than_16_bits_count(tenon):
    arrays = {str(i): np.array(i, np.int32) for i in range(66_000)}
    save_file(arrays, "in.safetensors")
    tenon("convert", "in.safetensors", "middle.npz")
    with np.load("middle.npz") as archive:
        assert (len(archive), archive["65999"]) == (66_000, 65_999)
    tenon("convert", "middle.npz", "out.safetensors")
    assert Path("out.safetensors").stat().st_size == Path("in.safetensors").stat().st_size


def test_an_empty_archive_converts(tenon):
    np.savez("in.npz")
    tenon("convert", "in.npz", "out.safetensors")
    assert load_file("out.safetensors") == {}


def test_a_zipped_folder_of_arrays_loads(tenon):
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"a comment"
        archive.mkdir("data")
        archive.writestr("data/x.npy", npy_bytes(np.arange(3)))
        archive.writestr("__MACOSX/data/._x.npy", b"attributes")
    tenon("convert", "in.zip", "out.npz")
    assert_same(load_npz("out.npz"), {"data/x": np.arange(3)})


@pytest.mark.parametrize(
    ("array", "advice"),
    [
        (np.array([{}, None]), "numeric dtype"),
        (np.array(["a", "b"]), "uint8"),
        (np.zeros(2, "f4,i4"), "each field"),
        (np.zeros(2, "M8[s]"), "int64"),
        (np.zeros(2, ml_dtypes.bfloat16), ".safetensors"),
    ],
)
def test_arrays_without_a_dtype_in_tenon_get_advice(tenon, array, advice):
    np.savez("in.npz", fine=np.arange(3), odd=array)
    message = tenon("convert", "in.npz", "out.npz", status=1).stderr
    assert 'in.npz: tensor "odd"' in message
    assert advice in message


@pytest.mark.parametrize(
    ("method", "content", "cause"),
    [
        (zipfile.ZIP_STORED, b"a pickle", "not a .npy array"),
        (zipfile.ZIP_BZIP2, npy_bytes(np.arange(3)), "stored or deflated"),
    ],
)
def test_foreign_members_are_refused(tenon, method, content, cause):
    with zipfile.ZipFile("in.npz", "w", method) as archive:
        archive.writestr("data", content)
    assert cause in tenon("convert", "in.npz", "out.npz", status=1).stderr


def test_an_archive_with_other_members_opens(tenon):
    np.savez("in.npz", x=np.array([-1, 2]), labels=np.array(["cat", "dog"]))
    with zipfile.ZipFile("in.npz", "a") as archive:
        archive.writestr("meta.json", "{}")
        archive.writestr("extra/data.pkl", "")
        archive.writestr("packed.npy", npy_bytes(np.arange(3)), zipfile.ZIP_BZIP2)
    message = tenon("convert", "in.npz", "out.npz", status=1).stderr
    assert all(words in message for words in ('"labels"', "3 more", "--allow-loss"))
    assert not Path("out.npz").exists()
    warnings = tenon("convert", "in.npz", "out.npz", "--allow-loss").stderr.splitlines()
    assert '"meta.json": it is not a .npy array' in warnings[1]
    assert len(warnings) == 4
    assert_same(load_npz("out.npz"), {"x": np.array([-1, 2])})


def test_what_is_no_array_does_not_count_against_the_only_tensor(tenon):
    np.savez("in.npz", x=np.array([-1, 2]))
    with zipfile.ZipFile("in.npz", "a") as archive:
        archive.writestr("meta.json", "{}")
    tenon("op", "abs", "in.npz", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [1, 2]


@pytest.mark.parametrize("content", [b"no array", npy_bytes(np.arange(3))[:-1]])
def test_a_damaged_array_still_refuses_the_archive(tenon, content):
    np.savez("in.npz", x=np.arange(3))
    with zipfile.ZipFile("in.npz", "a") as archive:
        archive.writestr("y.npy", content)
    assert '"y"' in tenon("convert", "in.npz", "out.npz", "--allow-loss", status=1).stderr


def test_a_member_cannot_claim_more_than_its_bytes_inflate_to(tenon):
    with zipfile.ZipFile("in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy_bytes(np.arange(3)))
    content = Path("in.npz").read_bytes()
    size = struct.pack("<I", len(npy_bytes(np.arange(3))))
    Path("in.npz").write_bytes(content.replace(size, struct.pack("<I", 4_000_000_000)))
    assert "claims 4000000000 bytes" in tenon("convert", "in.npz", "out.npz", status=1).stderr


def test_members_that_share_their_bytes_are_refused(tenon):
    with zipfile.ZipFile("in.npz", "w") as archive:
        archive.writestr("x.npy", npy_bytes(np.arange(1000)))
        archive.filelist *= 2
    assert "overlap" in tenon("convert", "in.npz", "out.npz", status=1).stderr
