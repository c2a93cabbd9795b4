"""The example `train`, on a small synthetic data set. tests/models has the real one."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from idx_files import idx, write_examples
from mirror import config_for

REPORT = re.compile(r"Step (\d+) of \d+: (\S+)% test accuracy, (\d+) KiB for tensors, (\d+) KiB")
IMAGES, LABELS = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"


@pytest.fixture
def command(build_dir, tmp_path):
    """An epoch has three steps, and the last one's batch is not full."""
    write_examples(tmp_path, [150, 40])
    return [build_dir / "examples" / "train", tmp_path]


@pytest.fixture
def train(command, tmp_path):
    """Returns the standard output, or the standard error if it should fail."""

    def run(*arguments, status=0):
        done = subprocess.run(
            [*command, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        assert status != 0 or done.stderr == ""
        return done.stderr if status != 0 else done.stdout

    return run


def test_a_resumed_run_ends_with_the_bits_of_an_unbroken_one(train, tmp_path):
    train("--epochs", 4, "--checkpoint", "unbroken.safetensors")
    (tmp_path / "one.json").write_text('{"plugins": {"cpu": {"threads": 1}}}')
    resumed = ["--epochs", 4, "--checkpoint", "resumed.safetensors"]
    train(*resumed, "--stop-at", 4)
    assert "from step 4." in train(*resumed, "--stop-at", 9, "--config", "one.json")
    assert "from step 9." in train(*resumed)
    assert "from step 12." in train(*resumed)
    ends = [(tmp_path / f"{run}.safetensors").read_bytes() for run in ["unbroken", "resumed"]]
    assert ends[0] == ends[1]


def test_it_learns_and_its_memory_stays_flat(train):
    output = train("--epochs", 40, "--checkpoint", "run.safetensors")
    _, accuracy, tensors, resident = np.array(REPORT.findall(output), float).T
    assert len(accuracy) == 40
    assert accuracy[0] < 95 < accuracy[-1]
    # Saving a checkpoint needs a few small blocks, which then stay in the cache.
    assert np.ptp(tensors[2:]) <= 1
    assert resident[-1] - resident[9] <= 512


def test_a_config_moves_it_to_a_gpu(train, build_dir, tmp_path):
    write_examples(tmp_path, [2, 2])
    config = config_for("sim:0", build_dir, {"plugins": {"sim": {"blas": "reference"}}})
    (tmp_path / "gpu.json").write_text(json.dumps(config))
    train("--epochs", 3, "--checkpoint", "cpu.npz")
    # A checkpoint is not tied to a device.
    train("--epochs", 3, "--checkpoint", "gpu.npz", "--stop-at", 1)
    output = train("--epochs", 3, "--checkpoint", "gpu.npz", "--config", "gpu.json")
    assert output.startswith("Training on sim:0, from step 1.")
    with np.load(tmp_path / "cpu.npz") as cpu, np.load(tmp_path / "gpu.npz") as gpu:
        for name, x in cpu.items():
            np.testing.assert_allclose(gpu[name], x, 1e-3, 1e-4, err_msg=name)


def test_a_terminal_gets_a_progress_bar(command):
    screen, terminal = os.openpty()
    subprocess.run([*command, "--epochs", "7"], stderr=terminal, check=True)
    text = os.read(screen, 1000).decode()
    os.close(screen)
    os.close(terminal)
    assert re.search(r"\[#{14} {16}\] 10/21, loss \d", text)


def test_it_keeps_a_checkpoint_that_it_cannot_use(train, tmp_path):
    path = tmp_path / "run.safetensors"
    train("--checkpoint", path, "--stop-at", 1)
    saved = path.read_bytes()
    assert "step 1 of 3, but this run has 6" in train("--checkpoint", path, "--epochs", 2, status=1)
    assert path.read_bytes() == saved
    path.write_bytes(saved[:-1])
    assert path.name in train("--checkpoint", path, status=1)
    assert path.read_bytes() == saved[:-1]


BLANK = np.zeros((150, 28, 28))
FAULTS = {
    "missing": (IMAGES, None, "dataset-fashion-mnist"),
    "empty": (IMAGES, b"", "cut short"),
    "text": (IMAGES, b"<html>Not found</html>", "not an IDX file of images"),
    "swapped": (LABELS, idx(BLANK), "not an IDX file of labels"),
    "other size": (IMAGES, idx(np.zeros((150, 32, 32))), "images of (28, 28)"),
    "half": (IMAGES, idx(BLANK)[:200], "cut short"),
    "no length": (IMAGES, idx(BLANK)[:-1], "cut short"),
    "checksum": (IMAGES, idx(BLANK)[:-8] + b"\0" * 4 + idx(BLANK)[-4:], "damaged"),
    "long": (IMAGES, idx(BLANK, (149, 28, 28)), "longer"),
    "none": (IMAGES, idx(BLANK[:0]), "has 0 examples"),
    "huge": (IMAGES, idx(BLANK, (2**32 - 1, 28, 28)), "not 1 to 1000000"),
    "few labels": (LABELS, idx(np.zeros(149)), "each of the 150 images"),
    "no class": (LABELS, idx(np.full(150, 10)), "from 0 to 9"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_it_says_what_is_wrong_with_a_file(fault, train, tmp_path):
    name, content, words = FAULTS[fault]
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_bytes(content)
    message = train(status=1)
    assert name in message
    assert words in message


@pytest.mark.parametrize("call", ["--help", "--epochs", "--epochs 0", "--stop-at 1x"])
def test_a_wrong_call_gets_the_usage(call, train):
    assert train(*call.split(), status=2).startswith("usage: train")
