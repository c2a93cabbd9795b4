"""The `tenon` command's options and exit statuses, and its subcommands info, ops and op."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture(autouse=True)
def _input(tmp_path):
    np.save(tmp_path / "x.npy", X)


def test_version_and_help_go_to_standard_output(tenon):
    version = json.loads(tenon("info", "--json").stdout)["version"]
    assert tenon("--version").stdout == f"tenon {version}\n"
    assert "convert" in tenon("--help").stdout
    assert "--dtype" in tenon("convert", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "subcommand"),
        (["covert"], 2, "covert"),
        (["info", "--jsn"], 2, "--jsn"),
        (["info", "ops"], 2, "ops"),
        (["info", "--config"], 2, "--config"),
        (["info", "--device", "cuda:x"], 2, "cuda:x"),
        (["info", "--device", "absent"], 1, "absent"),
        (["info", "--config", "absent.json"], 1, "absent.json"),
        (["--plugin", "./absent.so", "info"], 1, "absent.so"),
    ],
)
def test_a_wrong_call_gives_2_and_a_failure_1(tenon, arguments, status, cause):
    assert cause in tenon(*arguments, status=status).stderr


def test_losing_the_output_is_a_failure(tenon):
    with Path("/dev/full").open("w") as full:
        options = {"capture_output": False, "stdout": full, "stderr": subprocess.PIPE}
        for arguments in (["info"], ["ops"], ["ops", "--json"]):
            assert "No space left" in tenon(*arguments, status=1, **options).stderr


def test_common_options_go_before_or_after_the_subcommand(tenon, build_dir):
    Path("config.json").write_text('{"fallback": "error"}')
    cpu = next((build_dir / "lib" / "tenon" / "plugins").glob("*cpu*.so"))
    options = ["--config", "config.json", "--device", "cpu", "--plugin", cpu, "--plugin", cpu]
    before = json.loads(tenon(*options, "info", "--json").stdout)
    assert before == json.loads(tenon("info", *options, "--json").stdout)
    assert (before["fallback"], before["default_device"]) == ("error", "cpu")
    assert "absent" in tenon("--plugin", "./absent.so", "info", "--plugin", cpu, status=1).stderr


def test_info_says_why_a_plugin_was_rejected(tenon):
    Path("plugins").mkdir()
    Path("plugins/libbroken.so").write_text("not a library")
    Path("config.json").write_text('{"plugin_dirs": ["plugins"]}')
    plugins = json.loads(tenon("info", "--json", "--config", "config.json").stdout)["plugins"]
    (broken,) = (plugin for plugin in plugins if plugin["status"] == "rejected")
    text = tenon("info", "--config", "config.json").stdout
    assert broken["reason"]
    assert broken["reason"] in text
    assert "libbroken.so" in text


def test_without_the_cpu_plugin_the_error_names_the_folders_searched(build_dir, tmp_path):
    library = tmp_path / "lib"
    library.mkdir()
    shutil.copy(build_dir / "lib" / "libtenon.so.1", library)
    result = subprocess.run(
        [build_dir / "bin" / "tenon", "convert", "x.npy", "y.npy"],
        cwd=tmp_path,
        env={"LD_PRELOAD": library / "libtenon.so.1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    assert str(library / "tenon" / "plugins") in result.stderr
    assert not (tmp_path / "y.npy").exists()


def test_ops_lists_every_signature_and_kernel(tenon):
    ops = json.loads(tenon("ops", "--json").stdout)
    assert {"add", "sum", "permute_dims"} <= {op["name"] for op in ops}
    paragraphs = tenon("ops").stdout.split("\n\n")
    for op, paragraph in zip(ops, paragraphs, strict=True):
        assert paragraph.startswith(op["signature"])
        assert op["gradient"] in paragraph
        assert all(kernel["device_type"] in paragraph for kernel in op["kernels"])


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("add x.npy x.npy", X + X),
        ("sum x.npy", X.sum()),
        ("sum --set axis=1 x.npy", X.sum(1)),
        ("sum x.npy --set axis=[0,-1] --set keepdims=true", X.sum((0, -1), keepdims=True)),
        ("sum x.npy --set axis=null --set keepdims=True", X.sum(keepdims=True)),
        ("permute_dims x.npy --set axes=[2,0,1]", X.transpose(2, 0, 1)),
        ('astype x.npy --set dtype="int8"', X.astype(np.int8)),
        ("astype x.npy --set dtype=float64", X.astype(np.float64)),
        ("full --set shape=[2] --set fill_value=-inf --device cpu", np.full(2, -np.inf, "f4")),
        ("full --set shape=[] --set fill_value=.5 --set device=cpu:0", np.float32(0.5)),
        (
            "full --set shape=1 --set fill_value=18446744073709551615 --set dtype=uint64",
            np.array([2**64 - 1], np.uint64),
        ),
    ],
)
def test_op_gives_what_numpy_does(tenon, call, expected):
    tenon("op", *call.split(), "-o", "out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), expected, strict=True)


def test_op_puts_all_of_its_results_in_place_or_none(tenon):
    call = ["op", "split", "x.npy", "--set", "sizes=[1,3]", "--set", "axis=2", "-o", "a.npy", "-o"]
    assert "absent/b.npy" in tenon(*call, "absent/b.npy", status=1).stderr
    assert not Path("a.npy").exists()
    tenon(*call, "b.npy")
    np.testing.assert_array_equal(np.load("a.npy"), X[..., :1], strict=True)
    np.testing.assert_array_equal(np.load("b.npy"), X[..., 1:], strict=True)


def test_op_may_write_over_its_input(tenon):
    tenon("op", "-o", "x.npy", "multiply", "x.npy", "x.npy")
    np.testing.assert_array_equal(np.load("x.npy"), X * X, strict=True)


@pytest.mark.parametrize(
    ("call", "status", "cause"),
    [
        ("summ x.npy", 1, "summ"),
        ("sum absent.npy", 1, "absent.npy"),
        ("add x.npy", 1, "add"),
        ("sum x.npy --set axis=7", 1, "7"),
        ("sum x.npy --set axes=0", 1, "axes"),
        ("astype x.npy --set dtype=bfloat16", 1, ".safetensors"),
        ("sum x.npy --set axis", 2, "KEY=JSON"),
        ("sum x.npy --set axis=[0,", 2, "axis=[0,"),
        ("sum x.npy --set axis=0,1", 2, "[0,1]"),
        ("sum x.npy --set axis=[[0]]", 2, "axis"),
        ("sum x.npy --set axis=0 --set axis=1", 2, "twice"),
        ("sum x.npy -o ./out.npy", 2, "twice"),
        ("sum x.npy -o more.npy", 2, "one -o for each result"),
    ],
)
def test_op_writes_nothing_if_anything_fails(tenon, call, status, cause):
    assert cause in tenon("op", *call.split(), "-o", "out.npy", status=status).stderr
    assert [path.name for path in Path().iterdir()] == ["x.npy"]


def test_two_outputs_may_not_meet_through_a_link_to_a_new_file(tenon, tmp_path):
    np.save("x.npy", np.arange(4))
    (tmp_path / "link.npy").symlink_to("y.npy")
    outputs = ["-o", "link.npy", "-o", "y.npy"]
    result = tenon("op", "split", "x.npy", "--set", "sizes=[1,3]", *outputs, status=2)
    assert "twice" in result.stderr
