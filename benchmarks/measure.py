"""Runs the benchmark programs of a build tree, one side after the other."""

import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

TENON = "tenon"
PEER = "libtorch"
NUMPY = "numpy"
LONG_SORT = 4 << 20  # The elements of the one workload that NumPy runs too.
OF_HOSTS = ("start", "compile", "size")  # Workloads that are not in the two programs.
REPEATED = ["--benchmark_repetitions=3", "--benchmark_min_time=0.01"]


class MeasurementError(Exception):
    """A program is missing, failed or gave a wrong result."""


@dataclass(frozen=True)
class Result:
    """One workload on one side."""

    seconds: float = 0
    bytes_per_second: float = 0
    bytes: float = 0


@dataclass
class Run:
    """Results by side and workload."""

    results: dict[str, dict[str, Result]] = field(default_factory=lambda: defaultdict(dict))
    threads: int = 0
    limit: float = 0  # In bytes per second.

    def record(self, side: str, name: str, result: Result) -> None:
        """Keeps the fastest, since whatever else the machine does can only slow a run."""
        if name.startswith("limit/"):
            self.limit = max(self.limit, result.bytes_per_second)
        elif result.seconds <= self.results[side].get(name, result).seconds:
            self.results[side][name] = result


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
        return [*OF_HOSTS, *(n for n in names if not n.startswith("limit/"))]

    def run(self, names: list[str], rounds: int) -> Run:
        """The sides take turns, so that a slow spell of the machine is not one side's alone."""
        run = Run()
        chosen = "|".join(re.escape(name) for name in names)
        flags = [*REPEATED, f"--benchmark_filter=^(limit/.*|{chosen})/real_time$"]
        for turn, side in itertools.product(range(rounds), self.libraries):
            print(f"round {turn + 1} of {rounds}: {side}", file=sys.stderr)
            if side == TENON or set(names) - set(OF_HOSTS):
                self._benchmark(run, side, f"bench_{side}", flags)
            if side == PEER and f"sort/1x{LONG_SORT}" in names:
                self._numpy_sort(run)
            if "start" in names:
                host = self.programs / f"host_{side}"
                self._benchmark(run, side, "bench_launch", [*REPEATED, "start", host])
            if "compile" in names:
                self._benchmark(run, side, "bench_launch", ["compile", *self._compiler(side)])
            if "size" in names and turn == 0:
                size = sum(map(stripped_size, self.libraries[side]))
                run.record(side, "size", Result(bytes=size))
        return run

    def _numpy_sort(self, run: Run) -> None:
        """With the Python that is installed beside libtorch, if there is one."""
        python = Path(self.libraries[PEER][0]).parent.parent / "bin" / "python"
        if python.exists():
            seconds = output_of([python, Path(__file__).with_name("numpy_sort.py"), str(LONG_SORT)])
            run.record(NUMPY, f"sort/1x{LONG_SORT}", Result(float(seconds)))

    def _compiler(self, side: str) -> list[str]:
        """The build's own command for the host."""
        entries = json.loads((self.build / "compile_commands.json").read_text())
        entry = next(e for e in entries if e["file"].endswith(f"benchmarks/hosts/{side}.cpp"))
        command = shlex.split(entry["command"])
        command[command.index("-o") + 1] = os.devnull
        return command

    def _benchmark(self, run: Run, side: str, program: str, flags: Iterable[str | Path]) -> None:
        # libtorch gets the thread count that Tenon reported.
        pools = ("OMP_NUM_THREADS", "MKL_NUM_THREADS") if run.threads else ()
        environment = {"CCACHE_DISABLE": "1"} | dict.fromkeys(pools, str(run.threads))
        command = [self.programs / program, "--benchmark_format=json", *flags]
        report = json.loads(output_of(command, environment))
        threads = int(report["context"].get("threads", run.threads))
        if run.threads not in (0, threads):
            raise MeasurementError(f"{program} used {threads} threads, and Tenon {run.threads}")
        run.threads = threads

        for entry in report["benchmarks"]:
            name = entry["run_name"].removesuffix("/real_time")
            if entry.get("error_occurred"):
                raise MeasurementError(f"{program}: {name}: {entry['error_message']}")
            if entry["run_type"] == "iteration":
                speed, size = entry.get("bytes_per_second", 0), entry.get("bytes", 0)
                run.record(side, name, Result(entry["real_time"] * 1e-9, speed, size))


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
