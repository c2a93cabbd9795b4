"""Times the files of export_models.py: with the `tenon` command, and then on each engine."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import ENGINES, TENON, Result, Run, ask_engine, stripped_size
from programs import output_of

LENGTHS = "new_lengths"
SIZE = "size_with_onnx"


@dataclass(frozen=True)
class ModelFiles:
    """`file/NAME` is a steady run, and `first/NAME` the time to a first result, and memory."""

    build: Path
    folder: Path
    engines: Path | None

    def inputs(self) -> dict[str, Path]:
        found = sorted(self.folder.glob("*/timed*.npz"))
        return {path.parent.name + path.stem.removeprefix("timed"): path for path in found}

    def workloads(self) -> list[str]:
        names = [f"{kind}/{name}" for name in self.inputs() for kind in ("file", "first")]
        return [*names, LENGTHS, SIZE] if names else []

    def measure(self, run: Run, names: list[str]) -> None:
        """One round, in which each side's fastest file counts."""
        info = json.loads(output_of([self.build / "bin/tenon", "info", "--json"]))
        run.threads = info["threads"]
        for name, inputs in self.inputs().items():
            if {f"file/{name}", f"first/{name}"} & set(names):
                for model in sorted(inputs.parent.glob("*.onnx")):
                    self._time(run, name, model, inputs)
        if LENGTHS in names:
            model = self.folder / "minilm/published.onnx"
            outputs = {TENON: output_of([self.build / "benchmarks/bench_lengths", model])}
            for side, seconds in (outputs | self._ask_engines(run, "lengths", model)).items():
                run.record(side, LENGTHS, Result(float(seconds)))
        if SIZE in names:
            plugins = [x["path"] for x in info["plugins"] if x["name"] in ("cpu", "onnx")]
            size = sum(map(stripped_size, [str(self.build / "lib/libtenon.so"), *plugins]))
            run.record(TENON, SIZE, Result(bytes=size))

    def _time(self, run: Run, name: str, model: Path, inputs: Path) -> None:
        tenon, arguments = self.build / "bin/tenon", [str(model), "--input", str(inputs)]
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder) / "results.npz"
            output_of([tenon, "run", *arguments, "-o", results])
            outputs = {TENON: output_of([tenon, "bench", *arguments, "--json"])}
            outputs |= self._ask_engines(run, "file", model, inputs, results)
        for side, output in outputs.items():
            figures = json.loads(output)
            first = figures["load_seconds"] + figures["first_run_seconds"]
            run.record(side, f"file/{name}", Result(figures["median_seconds"]))
            run.record(side, f"first/{name}", Result(first, bytes=figures["peak_process_bytes"]))

    def _ask_engines(self, run: Run, *arguments: str | Path) -> dict[str, str]:
        if self.engines is None:
            return {}
        return {engine: ask_engine(run, self.engines, engine, *arguments) for engine in ENGINES}
