"""What a user sees of the GPU plugins on a machine that lacks their GPUs."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

# The kernel's drivers. The second is that of WSL.
DEVICE_FILES = {"cuda": ["/dev/nvidiactl", "/dev/dxg"], "rocm": ["/dev/kfd"]}
CAUSES = {"cuda": ("libcuda.so.1 was not found", "the NVIDIA driver says"), "rocm": "/dev/kfd"}


def may_have(vendor):
    return any(Path(file).exists() for file in DEVICE_FILES[vendor])


@pytest.fixture(params=DEVICE_FILES)
def absent(request):
    if may_have(request.param):
        pytest.skip(f"this machine may have a GPU for {request.param}")
    return request.param


def test_info_gives_the_cause(tenon_command, absent):
    result = tenon_command("info", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    report = {plugin["name"]: plugin for plugin in json.loads(result.stdout)["plugins"]}[absent]
    assert report["status"] == "unavailable"
    assert report["reason"].startswith(CAUSES[absent])
    assert report["reason"] in tenon_command("info").stdout


def test_a_vendors_config_is_an_error(tenon_command, source_dir, absent):
    result = tenon_command("info", "--config", source_dir / "configs" / f"{absent}.json")
    assert result.returncode == 1
    assert f"{absent} is required" in result.stderr
    assert "unavailable" in result.stderr


def test_the_best_available_device_computes(tenon_command, source_dir, tmp_path):
    config = "--config", source_dir / "configs" / "best-available.json"
    info = json.loads(tenon_command(*config, "info", "--json").stdout)
    loaded = {plugin["name"] for plugin in info["plugins"] if plugin["status"] == "loaded"}
    gpus = [f"{vendor}:0" for vendor in DEVICE_FILES if may_have(vendor) and vendor in loaded]
    assert info["default_device"] == [*gpus, "cpu"][0]

    x, y = tmp_path / "x.npy", tmp_path / "y.npy"
    np.save(x, [1.0, 2.0])
    result = tenon_command(*config, "op", "add", x, x, "-o", y)
    assert (result.returncode, result.stderr) == (0, "")
    assert np.load(y).tolist() == [2, 4]


@pytest.mark.parametrize("vendor", DEVICE_FILES)
def test_a_plugin_links_none_of_its_vendors_libraries(build_dir, vendor):
    plugin = build_dir / "lib" / "tenon" / "plugins" / f"libtenon_{vendor}.so"
    needed = subprocess.check_output(["ldd", plugin], text=True)
    assert "libtenon.so" in needed
    assert not re.search("lib(cu|nv|amd|hip|hsa)", needed)
