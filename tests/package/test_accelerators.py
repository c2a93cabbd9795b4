"""The OpenCL backend and the XNNPACK compiler, built as a vendor would against an installation."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from onnx_files import assert_agree, make_model, noise, peer_results
from outsider import configure, run

CONFIGS = {
    "cpu": {"compilers": []},
    "opencl": {"devices": ["opencl"], "compilers": [], "fallback": "allow"},
    "xnnpack": {"compilers": ["xnnpack"]},
}


class Installation:
    """It has one of the two plugins."""

    def __init__(self, prefix, folder, name):
        self.tenon, self.folder, self.name = prefix / "bin" / "tenon", folder, name
        examples, build = prefix / "share" / "tenon" / "examples", folder / "build"
        configure(examples, build, CMAKE_PREFIX_PATH=prefix, CMAKE_CUDA_COMPILER="NOTFOUND")
        if f"\n{name}: phony" not in run("cmake", "--build", build, "--target", "help"):
            pytest.skip(f"the library of the example {name} is missing, or of another version")
        run("cmake", "--build", build, "--target", name)
        self.plugins = build / "examples" / "accelerators"

    def command(self, choice, *arguments):
        config = self.folder / "config.json"
        own = CONFIGS[choice] | {"plugin_dirs": [str(self.plugins)]}
        config.write_text(json.dumps(own))
        environment = os.environ | {"POCL_CACHE_DIR": str(self.folder / "pocl")}
        command = [self.tenon, "--config", config, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def run_model(self, choice, model, x):
        """The result, and by each row of the profile its device and who served it."""
        files = [self.folder / name for name in ("x.npy", "y.npy", "trace.json")]
        np.save(files[0], x)
        arguments = "run", model, "--input", files[0], "-o", files[1], "--profile", files[2]
        table = self.command(choice, *arguments).stderr
        rows = re.findall(r"^(\S.*?)  +(cpu|opencl:0)  .*B  (.+)$", table, re.MULTILINE)
        return np.load(files[1]), set(rows)


def write_network(path):
    """The first layers of a MobileNet: a stem, and a block that adds its input."""
    weights = {
        "stem": noise(8, 3, 3, 3),
        "expand": noise(24, 8, 1, 1) / 3,
        "depthwise": noise(24, 1, 3, 3) / 3,
        "project": noise(8, 24, 1, 1) / 5,
        "bias": noise(24),
        "classes": noise(8, 5),
        "zero": np.float32(0),
        "six": np.float32(6),
    }
    nodes = """
        a = Conv <strides = [2, 2], pads = [0, 0, 1, 1]> (x, stem)
        b = Clip(a, zero, six)
        c = Conv(b, expand, bias)
        d = Clip(c, zero, six)
        e = Conv <group = 24, pads = [1, 1, 1, 1]> (d, depthwise, bias)
        f = Clip(e, zero, six)
        g = Conv(f, project)
        h = Add(g, b)
        i = GlobalAveragePool(h)
        j = Flatten(i)
        y = MatMul(j, classes)
    """
    path.write_bytes(
        make_model(nodes, {"x": noise(1, 3, 9, 9)}, weights=weights).SerializeToString()
    )
    return path


def assert_served(name, rows):
    if name == "opencl":
        assert {(op, "opencl:0", "opencl") for op in ("convolution", "clip", "add")} <= rows
    else:
        assert ("xnnpack(conv2d, clip, add)", "cpu", "xnnpack") in rows
    assert not any(row[0].startswith("convolution") and row[1] == "cpu" for row in rows)


@pytest.mark.parametrize("name", ["opencl", "xnnpack"])
def test_it_passes_the_check_and_serves_a_network_by_the_config_alone(name, prefix, tmp_path):
    installation = Installation(prefix, tmp_path, name)
    model = write_network(tmp_path / "network.onnx")
    table = installation.command(name, "check", name, "--model", model, "--shape", "x=2,3,20,31")
    passed = {line.split()[0] for line in table.stdout.splitlines() if line.endswith(" ok")}
    assert passed >= {"model", *{"opencl": ["kernel", "programs"], "xnnpack": ["compiler"]}[name]}

    x = noise(2, 3, 32, 17)
    y, rows = installation.run_model(name, model, x)
    assert_served(name, rows)
    for expected in installation.run_model("cpu", model, x)[0], *peer_results(model, {"x": x}):
        assert_agree([y], [expected])

    x[0, 0, 0, 0] = np.nan
    y, _ = installation.run_model(name, model, x)
    assert np.isnan(y).tolist() == [[True] * 5, [False] * 5]
