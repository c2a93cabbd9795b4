"""What the machine has: its GPU, the vendor's libraries and tools, and a config that names them."""

import importlib.util
import json
import os
import shutil
from pathlib import Path

TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
# Those of CUDA 12 and later.
CUDA_LIBRARIES = {
    "compiler_library": "libnvrtc.so.1[2-9]",
    "blas_library": "libcublas.so.1[2-9]",
    "dnn_library": "libcudnn_graph.so.9",
    "solver_library": "libcusolver.so.1[1-9]",
    "fft_library": "libcufft.so.1[1-9]",
}


class NoGpuError(Exception):
    """Its text says why."""


def choose_device(info, wanted):
    """The entry of `tenon info --json` for the device that is wanted, or else for the first GPU."""
    for device in info["devices"]:
        is_wanted = device["name"] in (wanted, f"{wanted}:0") if wanted else device["gpu"]
        if is_wanted and device["usable"]:
            return device
    reasons = dict.fromkeys(("cuda", "rocm"), "this bundle was built without it")
    for plugin in info["plugins"]:
        if plugin["status"] != "loaded":
            reasons[plugin["name"]] = f"{plugin['status']}: {plugin['reason']}"
        elif plugin["name"] in reasons:
            reasons[plugin["name"]] = "loaded, but none of its devices is both wanted and usable"
    lines = [f"- {name}: {reason}" for name, reason in reasons.items()]
    raise NoGpuError("\n".join([f"Found no {f'device {wanted}' if wanted else 'GPU'}.", *lines]))


def cuda_libraries():
    """Config keys. PyTorch's own copies go first: they suit the driver, and the two sides of the
    benchmarks then use the same libraries."""
    wheels = importlib.util.find_spec("nvidia")
    roots = wheels.submodule_search_locations if wheels else []
    folders = [folder for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    keys = {}
    for key, pattern in CUDA_LIBRARIES.items():
        found = [path for folder in [*folders, TOOLKIT / "lib64"] for path in folder.glob(pattern)]
        if found:
            keys[key] = str(found[0].absolute())
    return keys


def find_sanitizer():
    return shutil.which("compute-sanitizer") or shutil.which(TOOLKIT / "bin/compute-sanitizer")


def read_config(path):
    """With its folders made absolute, so that it can be written elsewhere."""
    config = json.loads(path.read_text())
    folders = [str(path.resolve().parent / name) for name in config.get("plugin_dirs", [])]
    return config | {"plugin_dirs": folders}


def with_defaults(config, plugin, keys):
    plugins = config.get("plugins", {})
    return config | {"plugins": plugins | {plugin: keys | plugins.get(plugin, {})}}


def with_vendor_libraries(config):
    """The plugin needs them even to list its devices."""
    plugin = Path(__file__).parent / "lib" / "tenon" / "plugins" / "libtenon_cuda.so"
    return with_defaults(config, "cuda", cuda_libraries()) if plugin.exists() else config


def config_for(device, given, kernel_cache):
    """Everything must run on the device, and no kernel of an earlier run is used."""
    plugin = device["name"].split(":")[0]
    keys = {"kernel_cache": str(kernel_cache)} if device["gpu"] else {}
    return with_defaults(given, plugin, keys) | {"devices": [device["name"]], "fallback": "error"}
