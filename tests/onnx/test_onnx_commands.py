"""`tenon run`, `tenon graph` and `tenon bench` on ONNX files, and the example hosts."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx_files import make_model, noise

INPUTS = {"x": noise(2, 3), "ids": np.array([1, 0, 1])}
NAMES = ["/encoder/Add_output_0", "../up", "_encoder_Add_output_0", "plain/name"]


@pytest.fixture
def model(tmp_path):
    nodes = "a = Gather(x, ids)  b = Neg(a)  c = Mul(a, w)  d = Relu(c)"
    model = make_model(nodes, INPUTS, "a b c d", {"w": np.ones(3, "f4")})
    names = dict(zip("abcd", NAMES, strict=True))
    for node in model.graph.node:
        node.name = '\x1b[2J"quoted"'
        node.input[:], node.output[:] = (
            [names.get(x, x) for x in own] for own in (node.input, node.output)
        )
    for port in model.graph.output:
        port.name = names[port.name]
    apart = {"save_as_external_data": True, "location": "data.npz", "size_threshold": 0}
    onnx.save(model, tmp_path / "model.onnx", **apart)
    np.savez(tmp_path / "in.npz", **INPUTS)
    return [tmp_path / "model.onnx", *(f"--input={name}={tmp_path}/in.npz" for name in INPUTS)]


def test_run_saves_any_name_safely_and_says_how(tenon_command, model, tmp_path):
    result = tenon_command("run", *model, "-o", tmp_path / "out.npz")
    assert result.returncode == 0, result.stderr
    saved = np.load(tmp_path / "out.npz")
    assert list(saved) == ["_encoder_Add_output_0_", "___up", *NAMES[2:]]
    np.testing.assert_array_equal(saved["___up"], -INPUTS["x"][INPUTS["ids"]])
    assert "the output ../up is saved as ___up" in result.stderr
    assert tenon_command("run", *model, "-o", tmp_path / "out.safetensors").stderr == ""


def test_run_does_not_overwrite_a_models_external_data(tenon_command, model, tmp_path):
    before = (tmp_path / "data.npz").read_bytes()
    assert tenon_command("run", *model, "-o", tmp_path / "data.npz").returncode == 2
    assert (tmp_path / "data.npz").read_bytes() == before


@pytest.mark.parametrize(
    "options", [[], ["--optimized"], ["--optimized", "--shape", "ids=5", "--shape", "x=2x3"]]
)
def test_graph_shows_inputs_and_outputs_first(tenon_command, model, options):
    text = tenon_command("graph", model[0], *options).stdout
    assert text.startswith(
        'input x: float32 (?, ?)\ninput ids: int64 (?,)\noutput "/encoder/Add_output_0"'
    )
    assert ("Gather" in text, "take(" in text, "\x1b" in text) == (
        not options,
        bool(options),
        False,
    )
    drawing = tenon_command("graph", model[0], "--dot", *options).stdout
    assert (
        subprocess.run(
            ["dot", "-Tsvg"], input=drawing, capture_output=True, text=True, check=True
        ).stderr
        == ""
    )


def test_bench_gives_its_figures_for_files_or_random_inputs(tenon_command, model):
    figures = json.loads(tenon_command("bench", *model[:2], "--shape", "ids=7", "--json").stdout)
    assert figures["inputs"] == {"x": [2, 3], "ids": [7]}
    assert figures["runs"] >= 5
    assert 0 < figures["fastest_seconds"] <= figures["median_seconds"]
    assert (
        min(figures[key] for key in ("load_seconds", "first_run_seconds", "peak_process_bytes")) > 0
    )
    assert "peak memory" in tenon_command("bench", *model).stdout


@pytest.mark.parametrize("shape", ["ids", "ids=-1", "ids=1,,2", "ids=two", "idz=1"])
def test_a_malformed_shape_is_a_usage_error(tenon_command, model, shape):
    assert tenon_command("bench", model[0], "--shape", shape).returncode == 2


def test_the_examples_run_a_model(build_dir, model, tmp_path):
    def output_of(name, *arguments):
        return subprocess.run(
            [build_dir / "examples" / name, *arguments], capture_output=True, text=True, check=True
        ).stdout

    assert "Output 3, of shape (3, 3)" in output_of("run_model", model[0], tmp_path / "in.npz")
    assert "[ 98,   0,   0,   2]" in output_of("tour")
    onnx.checker.check_model(build_dir / "examples/colours.onnx", full_check=True)


@pytest.mark.parametrize(("given", "expected"), [({"any": 1}, 3), ({"x": 1, "w": 5}, 6)])
def test_a_file_of_inputs_needs_no_name(build_dir, tmp_path, given, expected):
    model = make_model("y = Add(x, w)", {"x": 0, "w": 0}, weights={"w": 2})
    onnx.save(model, tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", **given)
    command = [build_dir / "bin/tenon", "run", "m.onnx", "--input", "in.npz", "-o", "y.npy"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert np.load(tmp_path / "y.npy") == expected
