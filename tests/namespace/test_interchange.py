"""Tensors to and from Python's objects, other libraries' arrays, and files."""

import array
import copy
import fractions
import gc
import pickle
import types
import weakref

import numpy as np
import pytest
import tenon as xp
from numpy.testing import assert_array_equal
from runtimes import DTYPES


class Foreign:
    """An array that has only DLPack, perhaps from before its version 1."""

    def __init__(self, x, is_old=False):
        self.x, self.is_old = x, is_old

    def __dlpack_device__(self):
        return self.x.__dlpack_device__()

    def __dlpack__(self, **options):
        if self.is_old and options:
            raise TypeError
        return self.x.__dlpack__(**options)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_an_array_of_any_dtype_and_layout_is_shared_both_ways(dtype):
    x = np.arange(24).astype(dtype).reshape(2, 3, 4)[::-1, :, ::2].T
    back = np.asarray(xp.asarray(x, copy=False))
    assert (back.dtype, back.strides, back.ctypes.data) == (x.dtype, x.strides, x.ctypes.data)
    for again in (pickle.loads(pickle.dumps(xp.asarray(x))), copy.deepcopy(xp.asarray(x))):
        assert_array_equal(again.numpy(), x, strict=True)
        assert not np.shares_memory(again.numpy(), x)
    assert xp.asarray(xp.asarray(x).tolist(), dtype).tolist() == x.astype("c16").tolist()


@pytest.mark.parametrize("is_old", [False, True])
def test_dlpack_shares_memory_both_ways(is_old):
    x = np.zeros(3)
    tensor = xp.from_dlpack(Foreign(x, is_old))
    tensor += 1
    np.from_dlpack(tensor)[0] = 5
    assert x.tolist() == np.from_dlpack(Foreign(tensor, is_old)).tolist() == [5, 1, 1]
    assert not np.shares_memory(np.from_dlpack(tensor, copy=True), x)


def test_memory_that_must_not_change_stays_protected():
    x = np.zeros(3)
    x.flags.writeable = False
    for tensor in (xp.asarray(x), xp.from_dlpack(x), xp.freeze(x), xp.broadcast_to(xp.zeros(1), 3)):
        with pytest.raises(ValueError, match=r"read-only|overlaps itself"):
            tensor[...] = 1
        assert not np.from_dlpack(tensor).flags.writeable
        xp.from_dlpack(Foreign(tensor, is_old=True))[...] = 1
        assert tensor.tolist() == [0, 0, 0]


def test_pytorch_gets_a_copy_of_what_it_would_overwrite_or_abort_on():
    like_torch = eval(
        "lambda x, **options: x.__dlpack__(max_version=(1, 0), **options)",
        {"__name__": "torch.utils.dlpack"},
    )

    def taken(x):
        return np.from_dlpack(types.SimpleNamespace(__dlpack__=lambda **_: like_torch(x)))

    x = xp.arange(3.0)
    assert np.shares_memory(taken(x[::2]), x.numpy())
    for tensor in (xp.freeze(x), xp.broadcast_to(x, (2, 3)), x[::-1]):
        assert_array_equal(taken(tensor), tensor)
        assert min(taken(tensor).strides) > 0
        assert not np.shares_memory(taken(tensor), tensor.numpy())
        with pytest.raises(BufferError, match="only as a copy"):
            like_torch(tensor, copy=False)


def test_an_array_lives_as_long_as_its_tensor_and_the_reverse():
    x = np.arange(1000.0)
    alive, view = weakref.ref(x), xp.asarray(x)[2:]
    del x
    gc.collect()
    assert alive() is not None
    result = (view + 1).numpy()
    del view
    assert alive() is None
    xp.zeros(998, xp.float64)
    assert result[0] == 3


def odd_arrays():
    x = np.arange(4.0)
    records = np.zeros(4, [("tag", "u1"), ("value", "f8")])
    records["value"] = x
    return [x.astype(">f8"), records["value"], np.frombuffer(b"0" + x.tobytes(), "f8", offset=1)]


@pytest.mark.parametrize("x", odd_arrays(), ids=["big-endian", "field", "unaligned"])
def test_an_array_that_cannot_be_shared_is_copied(x):
    assert xp.asarray(x).tolist() == (xp.zeros(4) + x).tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="needs a copy"):
        xp.asarray(x, copy=False)
    with pytest.raises(ValueError, match="needs a copy"):
        xp.add(1.0, x, out=x)


@pytest.mark.parametrize(
    ("given", "dtype", "values"),
    [
        (range(3), xp.int64, [0, 1, 2]),
        ([True, 2, 0.5], xp.float32, [1, 2, 0.5]),
        (([1], (2j,)), xp.complex64, [[1], [2j]]),
        ([np.ones(2, "u1"), xp.zeros(2, xp.int8)], xp.int16, [[1, 1], [0, 0]]),
        ([[np.float64(0.1)]], xp.float64, [[0.1]]),
        (np.int8(3), xp.int8, 3),
        (fractions.Fraction(1, 4), xp.float32, 0.25),
        (array.array("h", [1, 2]), xp.int16, [1, 2]),
        (b"ab", xp.uint8, [97, 98]),
    ],
)
def test_python_objects_become_tensors(given, dtype, values):
    tensor = xp.asarray(given)
    assert (tensor.dtype, tensor.tolist()) == (dtype, values)


def endless():
    members = []
    members.append(members)
    return members


@pytest.mark.parametrize(
    ("given", "dtype", "error"),
    [
        ([[1], [2, 3]], None, ValueError),
        ([[1], 2], None, ValueError),
        (endless(), None, ValueError),
        ("12", None, TypeError),
        ([None], None, TypeError),
        (np.array(["a"]), None, TypeError),
        (np.ma.masked_array([1, 2], [0, 1]), None, TypeError),
        ([2**63], None, OverflowError),
        ([-1], xp.uint8, OverflowError),
        ([1j], xp.float32, TypeError),
        ([1], float, TypeError),
    ],
)
def test_what_no_tensor_can_hold_is_refused(given, dtype, error):
    with pytest.raises(error):
        xp.asarray(given, dtype)


def test_numpys_arrays_and_numbers_serve_as_arguments():
    x = xp.ones(2)
    for result in (np.ones(2, "f4") + x, np.float32(1) + x, x * np.float64(2), x + [1, 1]):  # noqa: RUF005
        assert (type(result), result.dtype, result.tolist()) == (xp.Tensor, xp.float32, [2, 2])
    assert xp.zeros(np.array([1, 2]), np.float16).shape == xp.reshape(x, (np.int8(1), -1)).shape
    assert float(x[np.int64(0)] * 10**30) == pytest.approx(1e30)
    assert (x == "ones") is False
    target = np.zeros(2)
    assert xp.add(x, 1, out=target) is target
    assert target.tolist() == [2, 2]


def test_pythons_numbers_keep_their_digits_beside_float64():
    x = xp.zeros(1, xp.float64)
    tenths = [x + [0.1], xp.add([0.1], np.zeros(1)), xp.asarray([np.float64(1), 0.1])[1:]]  # noqa: RUF005
    tenths += [xp.asarray([x[0], 0.1])[1:], xp.jvp(xp.positive, x, [0.1])[1]]
    x[:] = [0.1]
    assert [y.tolist() for y in [x, *tenths]] == [[0.1]] * 6
    assert xp.full(1, 2**70, xp.float64).item() == 2.0**70


def test_numpys_doubles_keep_their_dtype_unless_they_meet_a_floating_tensor():
    tiny = np.float64(1e-60)
    assert xp.log(tiny).item() == pytest.approx(np.log(tiny), rel=1e-14)
    assert xp.abs(np.complex128(tiny)).item() == (xp.asarray(1) * tiny).item() == tiny
    assert xp.add([0.1], tiny).item() == xp.add(0.1, tiny).item() == 0.1
    assert xp.add(tiny, np.ones(1, "f2")).dtype is xp.float16


def test_the_limits_of_dtypes_are_plain_values():
    for limits in (xp.finfo(xp.float16), xp.iinfo(xp.uint64)):
        assert pickle.loads(pickle.dumps(limits)) == limits
        assert f"max={limits.max}" in repr(limits)


def test_pythons_numbers_must_fit_the_tensor_that_takes_them():
    x = xp.zeros(1, xp.uint64)
    x[:] = [2**63]
    for value in ([-1], -1, -1.0, 1e30, np.inf, np.nan, 1j, None):
        with pytest.raises((OverflowError, ValueError, TypeError), match=r"^(?!wrap)"):
            x[:] = value
    assert x.item() == 2**63


def test_numpys_functions_and_in_place_operators_stay_numpys():
    x = xp.ones((1, 2))
    array = alias = np.ones((1, 2))
    array += x
    assert (array is alias, array.tolist(), np.sum(x), type(np.sin(x))) == (
        True,
        [[2, 2]],
        2,
        np.ndarray,
    )
    with pytest.raises(ValueError, match="read-only"):
        np.sin(array, out=x)
    assert (1 in x, 2 in x, xp.astype(x, x.dtype, copy=False) is x) == (True, False, True)
    assert copy.deepcopy([x.device]) == [x.device]


def test_no_gradient_is_lost_in_silence():
    x = xp.ones(())
    x.requires_grad = True
    for leave in (np.asarray, np.from_dlpack, lambda y: xp.full(2, y)):
        with pytest.raises((TypeError, BufferError), match="detach"):
            leave(x * 2)
    assert x.numpy() == 1


def test_looking_at_a_saved_tensor_is_harmless_but_writing_is_noticed():
    x, w = xp.ones(2), xp.ones(2)
    w.requires_grad = True
    loss = xp.sum(x * w)
    assert not np.asarray(x).flags.writeable
    loss.backward(retain_graph=True)
    x.numpy(writable=True)[0] = 5
    with pytest.raises(RuntimeError, match="overwritten"):
        loss.backward()


def test_files_keep_names_values_and_metadata(tmp_path):
    path = tmp_path / "größe.safetensors"
    xp.save_all(path, {"w": xp.eye(2, dtype=xp.bfloat16), "b": np.arange(3)}, metadata={"k": "v"})
    reader = xp.FileReader(path)
    assert reader.metadata == {"k": "v"}
    assert ("w", xp.bfloat16, (2, 2), "") in reader.entries
    assert xp.load_all(path, map=True)["b"].tolist() == [0, 1, 2]
    xp.save(tmp_path / "x.npy", [1.5])
    assert xp.load(str(tmp_path / "x.npy"), dtype="f64").dtype is xp.float64
    with pytest.raises(KeyError, match="bias"):
        reader.read("bias")
    for load in (xp.load, xp.Graph.load, xp.Runtime):
        with pytest.raises(FileNotFoundError, match="absent"):
            load(tmp_path / "absent")


def test_a_member_that_is_no_tensor_is_logged(tmp_path, caplog):
    np.savez(tmp_path / "data.npz", x=np.ones(2), labels=np.array(["a"]))
    assert list(xp.load_all(tmp_path / "data.npz")) == ["x"]
    assert "'labels' was not loaded" in caplog.text
