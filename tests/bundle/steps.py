"""What the bundle runs on a device."""

import importlib.util
import json
import os
import sys
import tarfile
from pathlib import Path

from jobs import Job, Step
from machine import find_sanitizer, with_defaults

BUNDLE = Path(__file__).resolve().parent
TENON = BUNDLE / "bin" / "tenon"
TEST_SHARES = 32
DEFINITIONS_PER_JOB = 8
# A fault in one of these would spoil every network, and each benchmark of one.
FIRST_OPS = [
    "matmul",
    "convolution",
    "scaled_dot_product_attention",
    "softmax",
    "layer_norm",
    "sum",
]
# The sanitizer takes some tests of each family of Tenon's own kernels, and none of the libraries'.
SANITIZED_SUITES = [
    "gpu/test_gpu_attention.py",
    "gpu/test_gpu_convolution.py",
    "gpu/test_gpu_sorting.py",
    "gpu/test_gpu_reductions.py",
    "gpu/test_gpu_rows.py",
    "gpu/test_gpu_indexing.py",
    "gpu/test_gpu_products.py",
    "gpu/test_gpu_fusion.py",
    "gpu/test_engine.py",
    "python/test_scans.py",
]
SANITIZED_TESTS = "not test_gpu_products or integer"
SANITIZED_BENCHMARKS = "^(cast|transpose|elementwise|reduction|rows)/"


def environment(**more):
    """The bundle's libraries come before the machine's, and before those of the build tree."""
    paths = filter(None, [str(BUNDLE / "lib"), os.environ.get("LD_LIBRARY_PATH")])
    return os.environ | {"LD_LIBRARY_PATH": ":".join(paths), "PYTHONUNBUFFERED": "1"} | more


def unpack_references(scratch):
    """Puts OpenBLAS and FFTW where every job's dynamic loader finds them."""
    archive, folder = BUNDLE / "references.tar.gz", scratch / "references"
    if not archive.exists():
        return
    folder.mkdir()
    with tarfile.open(archive) as libraries:
        for member in libraries:
            (folder / Path(member.name).name).write_bytes(libraries.extractfile(member).read())
    paths = filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(folder)])
    os.environ["LD_LIBRARY_PATH"] = ":".join(paths)


class Steps:
    """In a trial, each step is a small part of itself."""

    def __init__(self, device, config, ops, scratch, trial):
        self.device, self.ops, self.trial = device, ops, trial
        self.backend = device.split(":")[0]
        self.packages = scratch / "packages"
        self.whole_machine = scratch / "whole_machine.json"
        self.whole_machine.write_text(json.dumps(config))
        self.one_core = scratch / "one_core.json"
        self.one_core.write_text(json.dumps(with_defaults(config, "cpu", {"threads": 1})))
        self.own_kernels = scratch / "own_kernels.json"
        keys = {"cudnn": False} if self.backend == "cuda" else {}
        self.own_kernels.write_text(json.dumps(with_defaults(config, self.backend, keys)))

    def few(self, items):
        return items[:1] if self.trial else items

    def check(self, title, *arguments):
        command = [TENON, "--config", self.one_core, "--device", self.device, "check", *arguments]
        return Job(f"check {title}", command, environment())

    def pytest(self, title, *arguments, config=None):
        command = [sys.executable, "-m", "pytest", "-v", "--tb=short", "--color=no"]
        command += ["-p", "device_tests", "-p", "no:cacheprovider", f"--build-dir={BUNDLE}"]
        command += [f"--device={self.device}", f"--device-config={config or self.one_core}"]
        # Without this variable, pytest would load whichever plugins the machine has.
        command += ["-p", "_hypothesis_pytestplugin"]
        variables = environment(
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
            PYTHONPATH=f"{self.packages}:{BUNDLE}",
            OPENBLAS_NUM_THREADS="1",
        )
        return Job(title, [*command, "--hypothesis-profile=brief", *arguments], variables)

    def benchmark(self, title, *arguments, config=None):
        script = BUNDLE / "benchmarks" / "gpu_report.py"
        command = [sys.executable, script, BUNDLE, config or self.whole_machine, self.device]
        return Job(title, [*command, *arguments], environment())

    def install_packages(self):
        title, wheels = "Python packages", BUNDLE / "wheels"
        if not wheels.exists():
            return Step(title, skipped="the bundle has no wheels, so the machine's must serve")
        command = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps"]
        command += ["--disable-pip-version-check", "--no-cache-dir", "--find-links", wheels]
        command += ["--no-compile", "--target", self.packages, "-r", BUNDLE / "packages.txt"]
        return Step(title, [Job("pip install", command, dict(os.environ))], share=0.1)

    def benchmarks(self):
        arguments = ["--max-size=8", "--filter=^(cast/uint8|issue/a)"] if self.trial else []
        if self.backend not in ("cpu", "cuda"):
            arguments.insert(0, "--filter=^(?!library)")
        if importlib.util.find_spec("torch"):
            arguments.append(f"--pytorch={sys.executable}")
        jobs = [self.benchmark("benchmarks", *arguments)]
        if self.backend == "cuda":
            layers = "--filter=^(attention|convolution|model/resnet)"
            jobs.append(self.benchmark("benchmarks without cuDNN", layers, config=self.own_kernels))
        return Step("Benchmarks", self.few(jobs), share=0.35)

    def kernel_checks(self, names):
        return [self.check(name, self.backend, "--op", name) for name in self.few(names)]

    def first_checks(self):
        devices = self.check("memory, copies and streams", self.backend, "--no-ops")
        programs = self.check("fused programs", self.backend, "--only", "programs")
        jobs = [devices, programs, *self.kernel_checks(FIRST_OPS)]
        return Step("`tenon check`: what every network needs", jobs, share=0.15)

    def other_kernel_checks(self):
        names = [
            op["name"]
            for op in self.ops
            if op["name"] not in FIRST_OPS
            and any(kernel["plugin"] == self.backend for kernel in op["kernels"])
        ]
        return Step("`tenon check`: the other kernels", self.kernel_checks(names))

    def built_in_checks(self):
        names = self.few([op["name"] for op in self.ops if op["plugin"] == "tenon"])
        count = -(-len(names) // DEFINITIONS_PER_JOB)
        groups = [names[first::count] for first in range(count)]
        jobs = [
            self.check(f"built-in {', '.join(group)}", "tenon", *(f"--op={op}" for op in group))
            for group in groups
        ]
        return Step("`tenon check`: built-in definitions and gradients", jobs)

    def example_checks(self):
        examples = BUNDLE / "examples"
        jobs = [self.check(p.name, p) for p in self.few(sorted(examples.glob("plugins/*.so")))]
        if self.backend == "cuda":
            owner = examples / "plugins" / "liblaplacian.so"
            jobs += [self.check(p.name, p, "--plugin", owner) for p in examples.glob("cuda/*.so")]
        return Step("`tenon check`: the examples", jobs)

    def tests(self):
        suites = [BUNDLE / "tests" / "python", BUNDLE / "tests" / "gpu"]
        if self.trial:
            suites = [BUNDLE / "tests" / "python" / "test_repetition.py"]
        shares = [f"{number + 1}/{TEST_SHARES}" for number in range(TEST_SHARES)]
        jobs = [self.pytest(f"tests {s}", f"--share={s}", *suites) for s in self.few(shares)]
        return Step("Tests", jobs)

    def sanitized(self):
        title, sanitizer = "compute-sanitizer", find_sanitizer()
        if self.backend == "rocm" or not sanitizer:
            return Step(title, skipped="it is for CUDA" if sanitizer else "it was not found")
        chosen = "--sample=4", "-k", SANITIZED_TESTS
        sample = [
            *(
                self.pytest(suite, *chosen, BUNDLE / "tests" / suite, config=self.own_kernels)
                for suite in SANITIZED_SUITES
            ),
            self.check("libmoments.so", BUNDLE / "examples" / "plugins" / "libmoments.so"),
            self.benchmark(
                "small benchmarks", "--max-size=50000", f"--filter={SANITIZED_BENCHMARKS}"
            ),
        ]
        # Running out of memory is an error of the API, which tests bring about on purpose.
        options = ["--error-exitcode=1", "--report-api-errors=no", "--target-processes=all"]
        jobs = [
            Job(
                f"{tool}: {job.title}",
                [sanitizer, f"--tool={tool}", *options, *job.command],
                job.environment,
            )
            for job in sample
            for tool in ("memcheck", "racecheck")
        ]
        return Step(title, self.few(jobs), share=0.5)
