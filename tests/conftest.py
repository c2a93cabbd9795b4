"""What every pytest suite shares: the build under test, and its `tenon` command."""

import subprocess
from pathlib import Path

import pytest

SOURCE_DIR = Path(__file__).resolve().parent.parent


def pytest_addoption(parser):
    parser.addoption(
        "--build-dir",
        type=Path,
        default=SOURCE_DIR / "build" / "release",
        help="the CMake build to test (default: build/release)",
    )


@pytest.fixture(scope="session")
def source_dir():
    """The root of the checkout."""
    return SOURCE_DIR


@pytest.fixture(scope="session")
def build_dir(pytestconfig):
    """The root of the build, which has the layout of an installation."""
    path = pytestconfig.getoption("--build-dir").resolve()
    if not (path / "lib" / "libtenon.so").exists():
        pytest.exit(f"{path} holds no build of Tenon; run ./dev build, or pass --build-dir")
    return path


@pytest.fixture(scope="session")
def tenon_command(build_dir):
    """Runs `tenon ARGUMENTS...` and returns the CompletedProcess. Keywords go to subprocess.run."""

    def run(*arguments, **options):
        command = [build_dir / "bin" / "tenon", *map(str, arguments)]
        defaults = {"capture_output": True, "text": True, "timeout": 300}
        return subprocess.run(command, check=False, **defaults | options)

    return run
