"""Times ONNX Runtime or OpenVINO, and prints lines of JSON.

onnx_engines.py ENGINE THREADS built WORKLOAD...         the networks of onnx_models.py
onnx_engines.py ENGINE THREADS file MODEL INPUTS RESULTS as `tenon bench` does; Tenon's must agree
onnx_engines.py ENGINE THREADS lengths MODEL             as bench_lengths does
"""

import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Network = Callable[[dict[str, Any]], list[Any]]
Loader = Callable[[bytes | str], Network]


def onnx_runtime(threads: int) -> Loader:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 3

    def load(file: bytes | str) -> Network:
        session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        return partial(session.run, None)

    return load


def openvino(threads: int) -> Loader:
    import openvino

    core = openvino.Core()
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # Or it takes no more threads than there are cores.
    }

    def load(file: bytes | str) -> Network:
        compiled = core.compile_model(core.read_model(file), "CPU", settings)
        if (used := compiled.get_property("INFERENCE_NUM_THREADS")) != threads:
            sys.exit(f"OpenVINO used {used} threads, and Tenon {threads}")
        infer = partial(
            compiled.create_infer_request().infer, share_inputs=True, share_outputs=True
        )
        return lambda inputs: list(infer(inputs).to_tuple())

    return load


ENGINES = {"ONNX Runtime": onnx_runtime, "OpenVINO": openvino}


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def times_of(work: Callable[[], object], fewest: int, seconds: float) -> list[float]:
    times: list[float] = []
    total = 0.0
    while len(times) < fewest or total < seconds:
        times.append(seconds_of(work))
        total += times[-1]
    return times


def time_built(load: Loader, *workloads: str) -> None:
    """After a warm-up, it repeats as the C++ programs do."""
    from onnx_models import model_of

    for name in workloads:
        model = model_of(name)
        for file in model.files:
            run = partial(load(file), {"input": model.input})
            values = run()[0].ravel().tolist()
            times_of(run, 1, 0.1)
            seconds = min(statistics.mean(times_of(run, 1, 0.01)) for _ in range(3))
            print(json.dumps({"name": name, "seconds": seconds, "values": values}))
            del run  # So that its threads do not spin beside the next.


def time_file(load: Loader, model: str, inputs: str, results: str) -> None:
    """The memory is what the process gains after Python has imported the engine."""
    given = dict(np.load(inputs))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    run = partial(load(model), given)
    figures = {"load_seconds": time.perf_counter() - start, "first_run_seconds": seconds_of(run)}
    figures["median_seconds"] = statistics.median(times_of(run, 5, 1))
    gained = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    # Where activations are rounded to 8 bits, the least difference grows to the size of that noise.
    tolerance = 0.2 if Path(model).parent.name == "int8" else 1e-4
    for own, tenons in zip(run(), np.load(results).values(), strict=True):
        if not np.linalg.norm(own - tenons) <= tolerance * np.linalg.norm(own):
            sys.exit(f"{model}: Tenon's result differs")
    print(json.dumps(figures | {"peak_process_bytes": 1024 * gained}))


def time_lengths(load: Loader, model: str) -> None:
    network = load(model)

    def run(length: int) -> float:
        names = ("input_ids", "attention_mask", "token_type_ids")
        return seconds_of(partial(network, dict.fromkeys(names, np.ones((1, length), np.int64))))

    run(128)
    print(statistics.mean(map(run, range(8, 128))))


def main() -> None:
    engine, threads, mode, *arguments = sys.argv[1:]
    modes: dict[str, Callable[..., None]] = {
        "built": time_built,
        "file": time_file,
        "lengths": time_lengths,
    }
    modes[mode](ENGINES[engine](int(threads)), *arguments)


if __name__ == "__main__":
    main()
