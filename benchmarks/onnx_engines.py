"""Times networks on ONNX Runtime or OpenVINO: onnx_engines.py ENGINE THREADS WORKLOAD...

It prints a line of JSON for each of a workload's files, with the seconds and the result.
"""

import json
import os
import sys
import time
from collections.abc import Callable

from onnx_models import Array, model_of

Network = Callable[[Array], Array]


def on_onnx_runtime(file: bytes, threads: int) -> Network:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"input": x})[0]


def on_openvino(file: bytes, threads: int) -> Network:
    import openvino

    core = openvino.Core()
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,  # Or it takes no more threads than there are cores.
    }
    compiled = core.compile_model(core.read_model(file), "CPU", settings)
    if (used := compiled.get_property("INFERENCE_NUM_THREADS")) != threads:
        sys.exit(f"OpenVINO used {used} threads, and Tenon {threads}")
    request = compiled.create_infer_request()
    return lambda x: request.infer([x], share_inputs=True, share_outputs=True)[0]


ENGINES = {"ONNX Runtime": on_onnx_runtime, "OpenVINO": on_openvino}


def mean_seconds(network: Network, x: Array, least: float) -> float:
    """The time of a call, over as many as take `least` seconds."""
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < least:
        network(x)
        calls += 1
    return elapsed / calls


def measure(network: Network, x: Array) -> dict[str, object]:
    """After a warm-up, it repeats as the C++ programs do."""
    values = network(x).ravel().tolist()
    mean_seconds(network, x, 0.1)
    return {"seconds": min(mean_seconds(network, x, 0.01) for _ in range(3)), "values": values}


def main() -> None:
    engine, threads, *workloads = sys.argv[1:]
    for name in workloads:
        model = model_of(name)
        for file in model.files:
            # Each network ends before the next is made, so that its threads do not spin beside it.
            figures = measure(ENGINES[engine](file, int(threads)), model.input)
            print(json.dumps({"name": name, **figures}))


if __name__ == "__main__":
    main()
