"""The GPU bundle, moved to another folder, on the CPU and on the simulated GPU."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def bundle(build_dir, tmp_path_factory):
    """Without its wheels, so that it runs on this Python's packages."""
    made = tmp_path_factory.mktemp("made")
    install = ["cmake", "--install", build_dir, "--component", "gpu_bundle", "--strip"]
    subprocess.run([*install, "--prefix", made], check=True, capture_output=True)
    return made.rename(tmp_path_factory.mktemp("moved") / "a bundle")


@pytest.fixture
def run(bundle, tmp_path):
    """Gives the exit status, the report and the logs."""

    def run(*arguments, config=None, **variables):
        command = [sys.executable, bundle / "run.py", "out", *arguments]
        if config:
            (tmp_path / "config.json").write_text(json.dumps(config))
            command += ["--config", "config.json"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=False)
        texts = [(tmp_path / "out" / name).read_text() for name in ("report.md", "logs.txt")]
        return done.returncode, *texts

    return run


def results(report):
    """The cells of the table of steps."""
    return dict(re.findall(r"^\| ([^|]+) \| ([^|]+) \|$", report, re.MULTILINE)[2:])


def test_it_carries_every_library_but_those_of_c_and_cpp(bundle):
    programs = [*bundle.glob("bin/*"), *bundle.rglob("*.so"), bundle / "benchmarks" / "bench_gpu"]
    variables = os.environ | {"LD_LIBRARY_PATH": str(bundle / "lib")}
    listing = subprocess.check_output(["ldd", *programs], env=variables, text=True)
    places = dict(re.findall(r"(lib[\w+]+)\.so\S* => (.*)", listing))
    assert {"libtenon", "libtbb", "libbenchmark"} <= places.keys()
    foreign = {name for name, place in places.items() if not place.startswith(str(bundle))}
    assert {"libc", "libstdc++"} <= foreign
    assert foreign <= {"libc", "libm", "libmvec", "libstdc++", "libgcc_s", "libcuda"}


def test_the_cpu_computes_its_references_in_carried_libraries(bundle, tmp_path):
    code = """
import pathlib, subprocess, sys, steps
steps.unpack_references(pathlib.Path(sys.argv[1]))
for plugin, op in [("lapack", "cholesky"), ("fftw", "dft")]:
    command = [steps.TENON, "check", plugin, "--op", op]
    subprocess.run(command, env=steps.environment(LD_DEBUG="libs"), check=True)
"""
    command = [sys.executable, "-c", code, tmp_path]
    log = subprocess.run(command, cwd=bundle, capture_output=True, text=True, check=True).stderr
    loaded = re.findall(r"calling init: (.*(?:blas|fortran|quadmath|fftw3).*)", log)
    assert {Path(path).parent for path in loaded} == {tmp_path / "references"}


def pytest_in(bundle, *arguments, **variables):
    command = [sys.executable, "-m", "pytest", "-p", "device_tests", f"--build-dir={bundle}"]
    variables = os.environ | {"LD_LIBRARY_PATH": str(bundle / "lib")} | variables
    done = subprocess.run(
        [*command, *arguments], cwd=bundle, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_its_suites_need_nothing_of_the_checkout_or_the_simulator(bundle):
    plan = pytest_in(bundle, "--device=cuda", "--setup-plan")
    for suite in ("reductions", "fourier", "linalg", "linalg_gradients"):
        assert f"tests/python/test_{suite}.py::" in plan
    assert "tests/gpu/test_cuda_results.py::" in plan
    assert "::test_bytes_reach_the_device_and_come_back" in plan
    assert "::test_a_removed_stream_wait_is_caught" not in plan
    assert not re.search(r"SETUP +S source_dir", plan)
    needs_scipy = re.compile("^(import|from) scipy", re.MULTILINE)
    assert not [path for path in bundle.rglob("*.py") if needs_scipy.search(path.read_text())]


def test_it_compares_with_the_pytorch_that_its_own_python_has(bundle, tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('the comparison asked this PyTorch')")
    with pytest.raises(AssertionError, match="the comparison asked this PyTorch"):
        pytest_in(
            bundle,
            *["--device=cpu", "-x", "-k", "pytorch", "tests/python/test_losses.py"],
            PYTHONPATH=str(tmp_path),
            TENON_PEER_PREFIX="",
        )


def test_the_sanitizer_gets_tests_of_each_of_its_suites(bundle):
    code = "import steps; print(steps.SANITIZED_TESTS, *steps.SANITIZED_SUITES, sep=';', end='')"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=bundle, text=True)
    chosen, *names = printed.split(";")
    suites = (f"tests/{name}" for name in names)
    kept = pytest_in(bundle, "--device=cuda", "--co", "-q", "-k", chosen, *suites)
    assert all(f"tests/{name}::" in kept for name in names)
    assert {"gpu/test_gpu_sorting.py", "gpu/test_gpu_reductions.py"} <= set(names)


def test_the_benchmarks_of_layers_and_models_check_their_results(bundle, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    command = [
        sys.executable,
        bundle / "benchmarks" / "gpu_report.py",
        bundle,
        "config.json",
        "cpu",
    ]
    command += ["--max-size=2000", "--filter=^(rows|attention|convolution|model/.*/1x)"]
    variables = os.environ | {"LD_LIBRARY_PATH": str(bundle / "lib")}
    tables = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)
    for title in ("`softmax` and `layer_norm`", "Attention", "Convolution", "Models"):
        assert f"| {title}" in tables


def test_without_a_gpu_it_says_why(run):
    hidden = dict.fromkeys(["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"], "-1")
    status, report, _ = run(**hidden)
    assert status == 3
    assert re.search(r"Found no GPU\.\n- cuda: \w.*\n- rocm: \w", report)


def test_a_wrong_config_is_a_failure_and_not_a_missing_gpu(run):
    status, report, _ = run(config={"fallbak": "error"})
    assert status == 1
    assert "fallbak" in report


def test_every_step_runs_though_one_fails(run, tmp_path):
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text('#!/bin/sh\necho "Invalid read, says $1"\nexit 1\n')
    sanitizer.chmod(0o755)
    status, report, logs = run("--device=cpu", "--trial", PATH=f"{tmp_path}:{os.environ['PATH']}")
    steps = results(report)
    assert (status, steps.pop("compute-sanitizer")) == (1, "1 failed")
    assert steps.pop("Python packages").startswith("skipped: ")
    assert list(steps.values()) == ["3 passed", *["1 passed"] * 5]
    assert "Invalid read, says --tool=memcheck" in report
    assert re.search(r"\| Host time to issue a small op \(worst of 2\) +\| [\d.]+ .s", report)
    assert re.search(r"^streams +cpu +\d+ +ok", logs, re.MULTILINE)
    assert re.search(r"test_repetition.py::\S+ PASSED", logs)


def test_it_finds_a_gpu_and_reports_what_the_time_cuts_short(run, build_dir, tmp_path):
    (tmp_path / "plugins").mkdir()
    shutil.copy(build_dir / "tests" / "gpu" / "plugins" / "libtenon_sim.so", tmp_path / "plugins")
    config = {"plugin_dirs": ["plugins"], "devices": ["sim:0"]}
    status, report, logs = run("--seconds=7", config=config)
    assert status == 4
    assert " on sim:0 " in report
    assert results(report)["Benchmarks"] == "1 cut short"
    assert re.search("cut short|not started", results(report)["Tests"])
    assert "===== benchmarks: cut short" in logs


def test_cudas_libraries_are_found_in_pytorchs_wheels_first(bundle, tmp_path):
    names = ["nvidia/cu13/lib/libnvrtc.so.13", "lib64/libnvrtc.so.12", "lib64/libcublas.so.12"]
    names += ["nvidia/cusolver/lib/libcusolver.so.11", "lib64/libcufft.so.11"]
    names += ["nvidia/cudnn/lib/libcudnn_graph.so.9"]
    files = [tmp_path / name for name in names]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    code = "import json, machine; print(json.dumps(machine.cuda_libraries()))"
    variables = {"PYTHONPATH": str(tmp_path), "CUDA_HOME": str(tmp_path)}
    keys = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=bundle, env=variables)
    roles = {"compiler": 0, "blas": 2, "solver": 3, "fft": 4, "dnn": 5}
    assert json.loads(keys) == {f"{role}_library": str(files[i]) for role, i in roles.items()}


def test_the_search_for_a_gpu_already_uses_the_wheels(run, build_dir, tmp_path):
    broken = tmp_path / "nvidia" / "cu13" / "lib" / "libnvrtc.so.13"
    broken.parent.mkdir(parents=True)
    broken.touch()
    driver = build_dir / "tests" / "gpu" / "mocks" / "libmock_cuda.so"
    config = {"plugins": {"cuda": {"driver_library": str(driver)}}}
    _, report, _ = run("--device=cuda", "--seconds=4", config=config, PYTHONPATH=str(tmp_path))
    assert str(broken) in report
