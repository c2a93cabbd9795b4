"""PyTorch's side of the GPU benchmarks: gpu_pytorch.py DEVICE CASES_JSON.

It prints a line of JSON for each case of gpu_cases.py, and times them as gpu.cpp does.
"""

import json
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from pytorch_models import MODELS

REPETITIONS = 3
LEAST_SECONDS = 0.05  # Of a repetition.
LAYERS = {"conv2d", "layer_norm", "scaled_dot_product_attention", "softmax"}
RENAMED = {"max": "amax", "multiply": "mul", "divide": "div"}


def random_input(spec: dict[str, Any], device: str) -> Any:
    """In the ranges of the harness's fill_random."""
    dtype = getattr(torch, spec["dtype"])

    def draw() -> Any:
        x = 3 * torch.rand(spec["shape"], device=device) - 1.5
        return x + 0.5 * x.sign() if dtype.is_floating_point or dtype.is_complex else 33 * x + 50

    x = (torch.complex(draw(), draw()) if dtype.is_complex else draw()).to(dtype)
    if not spec["definite"]:
        return x
    size = x.shape[-1]
    return x + x.mH + 8 * size * torch.eye(size, dtype=dtype, device=device)


def prepare(case: dict[str, Any], device: str) -> tuple[Callable[[], object], int]:
    """A function that queues the op with no Python frame of its own, and the bytes it moves."""
    x = [random_input(spec, device).permute(spec["axes"]) for spec in case["inputs"]]
    if case["op"] == "copy":
        out = torch.empty(x[0].shape, dtype=getattr(torch, case["to"]), device=device)
        queue = partial(out.copy_, x[0])
    elif case["op"] in MODELS:
        queue = partial(MODELS[case["op"]](device), *x)
        out = queue()
    elif case["op"] in LAYERS:
        if case["op"] == "layer_norm":
            x = [x[0], x[1].shape, *x[1:]]
        attributes = {"dim": -1} if case["op"] == "softmax" else case["attributes"]
        queue = partial(getattr(torch.nn.functional, case["op"]), *x, **attributes)
        out = queue()
    elif case["name"].startswith("library/"):
        queue = partial(
            getattr(torch.fft if case["op"] == "fftn" else torch.linalg, case["op"]), *x
        )
        out = queue()[0] if case["op"] == "eigh" else queue()
    else:
        options: dict[str, Any] = {"correction": 0} if case["op"] == "var" else {}
        if case["op"] in ("sum", "max", "argmax", "var"):
            options["dim"] = case["attributes"].get("axis", () if case["op"] == "max" else None)
        queue = partial(getattr(torch, RENAMED.get(case["op"], case["op"])), *x, **options)
        out = queue().contiguous()
        if not case["fresh"]:
            queue = partial(queue, out=out)
    return queue, sum(tensor.nbytes for tensor in [*x, out] if torch.is_tensor(tensor))


def seconds_of(
    case: dict[str, Any], queue: Callable[[], object], wait: Callable[[], None]
) -> float:
    """For one call, in the fastest repetition."""

    def repetition() -> float:
        spent, calls = 0.0, 0
        while spent < LEAST_SECONDS:
            start = time.perf_counter()
            for _ in range(case["calls"]):
                queue()
            issued = time.perf_counter()
            wait()
            spent += (issued if case["host_only"] else time.perf_counter()) - start
            calls += case["calls"]
        return spent / calls

    queue()
    wait()
    return min(repetition() for _ in range(REPETITIONS))


def main() -> None:
    device = sys.argv[1]
    wait = partial(torch.get_device_module(device).synchronize, device)
    x = torch.empty(1, device=device)
    # It crosses from Python to the dispatcher with two tensors, and launches nothing.
    idle = min(timeit.repeat(partial(torch.is_same_size, x, x), number=1000)) / 1000
    print(json.dumps({"version": torch.__version__, "idle_call": idle}), flush=True)
    for case in json.loads(sys.argv[2]):
        queue, size = prepare(case, device)
        result = {"name": case["name"], "seconds": seconds_of(case, queue, wait), "bytes": size}
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    # Both libraries compute in float32, and cuDNN may search for its fastest algorithm.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        main()
