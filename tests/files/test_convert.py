"""`tenon convert`: dtypes, failures, memory and progress."""

import os
import pty
import resource
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.request import urlretrieve

import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file


@pytest.fixture
def checkpoint(tmp_path):
    arrays = {
        "weight": np.random.default_rng(2).standard_normal((300, 70), np.float32),
        "half": np.array([0.1, 65504], np.float16),
        "ids": np.array([257, 2**40 + 1]),
        "mask": np.array([True, False]),
    }
    save_file(arrays, tmp_path / "in.safetensors", {"format": "pt"})
    return arrays


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def assert_converted(path, originals, dtype):
    converted = load_file(path)
    assert sorted(converted) == sorted(originals)
    for name, array in originals.items():
        expected = array.astype(dtype) if array.dtype.kind == "f" else array
        assert (converted[name].dtype, converted[name].shape) == (expected.dtype, expected.shape)
        assert converted[name].tobytes() == expected.tobytes(), name


@pytest.mark.parametrize("output", ["out.safetensors", "in.safetensors"])
@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16, np.float64])
def test_a_floating_dtype_spares_integers_and_bools(tenon, checkpoint, dtype, output):
    result = tenon("convert", "in.safetensors", output, "--dtype", np.dtype(dtype).name)
    assert (result.stdout, result.stderr) == ("", "")
    assert_converted(output, checkpoint, dtype)
    with safe_open(output, "numpy") as file:
        assert file.metadata() == {"format": "pt"}


@pytest.mark.parametrize(("counter", "dtype"), [("random.draws", "f8"), ("steps", "f2")])
def test_it_spares_the_options_in_a_checkpoint_of_training(tenon, counter, dtype):
    np.savez("run.npz", **{"optimizer.eps": 1e-8, "model.w": [1.0], counter: np.uint64(3)})
    tenon("convert", "run.npz", "small.npz", "--dtype", "float16")
    with np.load("small.npz") as small:
        assert (small["optimizer.eps"].dtype, small["model.w"].dtype) == (dtype, "f2")


def test_an_integer_dtype_converts_every_tensor(tenon, checkpoint):
    tenon("convert", "in.safetensors", "out.safetensors", "--dtype", "INT", "--allow-overflow")
    converted = load_file("out.safetensors")
    for name, array in checkpoint.items():
        np.testing.assert_array_equal(converted[name], array.astype(np.int32), strict=True)


def test_a_single_npy_is_always_converted_and_named_after_its_file(tenon):
    np.save("ids.npy", np.arange(3))
    tenon("convert", "ids.npy", "out.safetensors", "--dtype", "half")
    converted = load_file("out.safetensors")["ids"]
    np.testing.assert_array_equal(converted, np.arange(3, dtype=np.float16), strict=True)


@pytest.mark.parametrize(
    ("value", "dtype", "cast"),
    [
        (np.float32(70000), "fp16", np.inf),
        (np.float64(-1e300), "f32", -np.inf),
        (np.int8(-1), "uint64", 2**64 - 1),
        (np.int32(300), "int8", 44),
        (np.float32("nan"), "i64", 0),
    ],
)
def test_a_value_out_of_range_is_an_error_unless_it_is_allowed(tenon, value, dtype, cast):
    np.save("f.npy", np.array([1, value], value.dtype))
    before = files()
    message = tenon("convert", "f.npy", "f.npy", "--dtype", dtype, status=1).stderr
    assert f'tensor "f": {value:g} is out of range' in message
    assert files() == before
    tenon("convert", "f.npy", "f.npy", "--dtype", dtype, "--allow-overflow")
    assert np.load("f.npy").tolist() == [1, cast]


@pytest.mark.parametrize(
    ("name", "options", "loss"),
    [("z.safetensors", ["--dtype", "float32"], "imaginary parts"), ("z.npz", [], "metadata")],
)
def test_a_loss_is_an_error_where_the_input_would_be_gone(tenon, name, options, loss):
    save_file({"z": np.array([1 + 2j], np.complex64)}, name, {"format": "pt"})
    before = files()
    assert loss in tenon("convert", name, f"./{name}", *options, status=1).stderr
    assert files() == before
    assert loss in tenon("convert", name, name, *options, "--allow-loss").stderr
    assert files() != before


def test_what_a_conversion_loses_is_told(tenon):
    save_file({"z": np.array([1 + 2j], np.complex64)}, "in.safetensors", {"format": "pt"})
    message = tenon("convert", "in.safetensors", "out.npy", "--dtype", "float32").stderr
    assert "metadata" in message
    assert "imaginary" in message
    assert np.load("out.npy").tolist() == [1]


@pytest.mark.usefixtures("checkpoint")
@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["absent.npy", "old.npz"], 1, "absent.npy: cannot open: No such file"),
        (["in.safetensors", "out.npy"], 1, "one tensor, not 4"),
        (["in.safetensors", "old.npz", "--dtype", "bfloat16"], 1, ".safetensors"),
        (["in.safetensors", "in.safetensors", "--dtype", "complex128"], 1, ".npz"),
        (["in.safetensors", "old.npz", "--dtype", "flaot32"], 2, "flaot32"),
        (["in.safetensors", "old.npz", "--dtype", ""], 2, "dtype"),
        (["in.safetensors", "out.bin"], 2, ".safetensors"),
        (["in.safetensors"], 2, "OUT"),
    ],
)
def test_a_failure_changes_no_file(tenon, arguments, status, cause):
    Path("old.npz").write_text("old")
    before = files()
    assert cause in tenon("convert", *arguments, status=status).stderr
    assert files() == before


@pytest.mark.usefixtures("checkpoint")
def test_running_out_of_room_keeps_a_source_that_is_the_target(tenon):
    before = files()
    tenon(
        *("convert", "in.safetensors", "in.safetensors", "--dtype", "float64"),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert files() == before


@pytest.mark.usefixtures("checkpoint")
def test_a_terminal_shows_progress_and_is_left_clean(tenon):
    controller, terminal = pty.openpty()
    tenon("convert", "in.safetensors", "out.safetensors", capture_output=False, stderr=terminal)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(controller, 4096)
    os.close(terminal)
    os.close(controller)
    assert b"100%  4/4 tensors" in shown
    assert shown.endswith(b"\r\x1b[Kend")


def peak_bytes(*command):
    """A child's peak starts at its parent's, so a small process has to be the parent."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", script, *command]))


def test_peak_memory_stays_near_the_largest_tensor(build_dir, tmp_path):
    # No two have one size, so none can reuse another's memory.
    sizes = [megabytes << 20 for megabytes in (48, 8, 38, 12, 30, 17, 23)]
    file = tmp_path / "x.safetensors"
    save_file({str(i): np.ones(size // 4, np.float32) for i, size in enumerate(sizes)}, file)
    peak = peak_bytes(build_dir / "bin" / "tenon", "convert", file, file)
    file.unlink()
    assert peak < max(sizes) + (40 << 20)


@pytest.mark.download
def test_minilm_converts_to_bfloat16(tenon):
    """ml_dtypes rounds to nearest even, so its bits are PyTorch's too."""
    repository = "https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2"
    model, _ = urlretrieve(f"{repository}/resolve/main/model.safetensors", "model.safetensors")
    tenon("convert", model, "out.safetensors", "--dtype", "bfloat16")
    assert_converted("out.safetensors", load_file(model), ml_dtypes.bfloat16)


def test_a_warning_never_lands_in_the_output_when_the_standard_streams_are_closed(tenon):
    np.save("z.npy", np.array([1 + 2j]))
    arguments = "convert", "z.npy", "z.npy", "--dtype", "float32", "--allow-loss"
    tenon(*arguments, preexec_fn=lambda: os.closerange(0, 3))
    assert np.load("z.npy").tolist() == [1]


def test_an_array_in_a_folder_that_archivers_also_use_is_kept(tenon):
    np.savez("in.npz", **{"__MACOSX/a": np.arange(2)})
    tenon("convert", "in.npz", "in.npz")
    assert np.load("in.npz")["__MACOSX/a"].tolist() == [0, 1]


def test_a_pytorch_checkpoint_is_named_as_one(tenon):
    with zipfile.ZipFile("model.bin", "w") as archive:
        archive.writestr("archive/data.pkl", b"")
    assert "PyTorch" in tenon("convert", "model.bin", "out.npz", status=1).stderr
