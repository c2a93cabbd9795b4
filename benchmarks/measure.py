"""Runs the benchmark programs of a build tree, one side after the other."""

import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

TENON = "tenon"
PEER = "libtorch"
REPEATED = ["--benchmark_repetitions=5", "--benchmark_min_time=0.02"]


class MeasurementError(Exception):
    """A program is missing, failed or gave a wrong result."""


@dataclass(frozen=True)
class Result:
    """The medians of one workload on one side."""

    seconds: float = 0
    bytes_per_second: float = 0
    bytes: float = 0


@dataclass
class Run:
    """Results by side and workload."""

    results: dict[str, dict[str, Result]] = field(default_factory=lambda: defaultdict(dict))
    threads: int = 0
    limit: float = 0  # In bytes per second.


class Bench:
    """The programs of one build tree."""

    def __init__(self, build: Path) -> None:
        self.build = build.resolve()
        self.programs = self.build / "benchmarks"
        listing = self.programs / "libraries.txt"
        if not listing.exists():
            raise MeasurementError(f"{build} has no benchmarks; build the preset 'bench' there")
        self.libraries: dict[str, list[str]] = defaultdict(list)
        for line in listing.read_text().splitlines():
            side, path = line.split(" ", 1)
            self.libraries[side].append(path)

    def workloads(self) -> list[str]:
        listed = output_of([self.programs / f"bench_{TENON}", "--benchmark_list_tests"]).split()
        names = [name.removesuffix("/real_time") for name in listed]
        return ["start", "compile", "size", *(n for n in names if not n.startswith("limit/"))]

    def run(self, names: list[str]) -> Run:
        run = Run()
        chosen = "|".join(re.escape(name) for name in names)
        for side in self.libraries:
            print(f"measuring {side}", file=sys.stderr)
            flags = [*REPEATED, f"--benchmark_filter=^(limit/.*|{chosen})/real_time$"]
            results = run.results[side]
            if side == TENON or set(names) - {"start", "compile", "size"}:
                results |= self._benchmark(run, f"bench_{side}", flags)
            if "start" in names:
                host = self.programs / f"host_{side}"
                results |= self._benchmark(run, "bench_launch", [*REPEATED, "start", host])
            if "compile" in names:
                results |= self._compile(run, side)
            if "size" in names:
                results["size"] = Result(bytes=sum(map(stripped_size, self.libraries[side])))
        run.limit = max(
            run.results[TENON].pop(f"limit/{when}").bytes_per_second for when in ("before", "after")
        )
        return run

    def _compile(self, run: Run, side: str) -> dict[str, Result]:
        """Times the build's own command for the host, which no compiler cache serves."""
        entries = json.loads((self.build / "compile_commands.json").read_text())
        entry = next(e for e in entries if e["file"].endswith(f"benchmarks/hosts/{side}.cpp"))
        command = shlex.split(entry["command"])
        command[command.index("-o") + 1] = os.devnull
        return self._benchmark(run, "bench_launch", ["compile", *command])

    def _benchmark(
        self, run: Run, program: str, arguments: Iterable[str | Path]
    ) -> dict[str, Result]:
        # libtorch gets the thread count that Tenon reported.
        pools = ("OMP_NUM_THREADS", "MKL_NUM_THREADS") if run.threads else ()
        environment = {"CCACHE_DISABLE": "1"} | dict.fromkeys(pools, str(run.threads))
        command = [self.programs / program, "--benchmark_format=json", *arguments]
        report = json.loads(output_of(command, environment))
        threads = int(report["context"].get("threads", run.threads))
        if run.threads not in (0, threads):
            raise MeasurementError(f"{program} used {threads} threads, and Tenon {run.threads}")
        run.threads = threads

        repetitions = defaultdict(list)
        for entry in report["benchmarks"]:
            name = entry["run_name"].removesuffix("/real_time")
            if entry.get("error_occurred"):
                raise MeasurementError(f"{program}: {name}: {entry['error_message']}")
            if entry["run_type"] == "iteration":
                repetitions[name].append(entry)
        return {name: median_of(entries) for name, entries in repetitions.items()}


def median_of(entries: list[dict[str, float]]) -> Result:
    def median(key: str) -> float:
        return statistics.median(entry.get(key, 0) for entry in entries)

    return Result(median("real_time") * 1e-9, median("bytes_per_second"), median("bytes"))


def stripped_size(library: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "stripped"
        output_of(["strip", "-o", copy, library])
        return copy.stat().st_size


def output_of(command: list[str | Path], environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command, env=os.environ | (environment or {}), capture_output=True, text=True
        )
    except OSError as error:
        raise MeasurementError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise MeasurementError(f"{command[0]} ended with status {done.returncode}\n{done.stderr}")
    return done.stdout
