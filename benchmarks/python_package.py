"""Times the Python package beside NumPy, PyTorch, and the same model from C++."""

import json
from dataclasses import dataclass
from pathlib import Path

from measure import CPP, NUMPY, PYTORCH, TENON, Bench, Result, Run
from programs import output_of

SCRIPT = Path(__file__).with_name("python_calls.py")
CALLS = ["python/add", "python/sum", "python/slice", "python/matmul"]
MODELS = {"minilm": ("published.onnx", "timed-1x16.npz"), "mobilenet": ("dynamo.onnx", "timed.npz")}


def openblas_choices() -> list[dict[str, str]]:
    """Its default, and its kernels for AVX-512, which it may not pick for a newer processor."""
    has_avx512 = "avx512bw" in Path("/proc/cpuinfo").read_text().split()
    return [{}, {"OPENBLAS_CORETYPE": "SkylakeX"}] if has_avx512 else [{}]


@dataclass(frozen=True)
class PythonPackage:
    bench: Bench
    models: Path
    python: Path | None  # One with NumPy, and what the package needs.

    def workloads(self) -> list[str]:
        found = [f"python/model/{name}" for name in MODELS if (self.models / name).exists()]
        return [*CALLS, *found] if self.python else []

    def measure(self, run: Run, names: list[str]) -> None:
        """One round."""
        if self.python is None:
            return
        if set(names) & set(self.workloads()):
            info = output_of([self.bench.build / "bin/tenon", "info", "--json"])
            run.threads = json.loads(info)["threads"]
        variables = {"PYTHONPATH": str(self.bench.build / "python")}
        sides = [(TENON, self.python, "tenon", variables)]
        sides += [(NUMPY, self.python, "numpy", choice) for choice in openblas_choices()]
        if python := self.bench.peers_python():
            sides.append((PYTORCH, python, "torch", {}))
        for side, python, module, own in sides if set(CALLS) & set(names) else []:
            for line in output_of([python, SCRIPT, module], own).splitlines():
                name, seconds = line.split()
                run.record(side, name, Result(float(seconds)))
        for name, files in MODELS.items():
            if (workload := f"python/model/{name}") in names:
                model, inputs = (self.models / name / file for file in files)
                output = output_of([self.python, SCRIPT, "model", model, inputs], variables)
                run.record(TENON, workload, Result(float(output.split()[1])))
                command = self.bench.build / "bin/tenon"
                output = output_of([command, "bench", model, "--input", inputs, "--json"])
                run.record(CPP, workload, Result(json.loads(output)["median_seconds"]))
