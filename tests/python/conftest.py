"""The library under test, with one runtime for each vector target."""

import json

import numpy as np
import pytest
from binding import Code, Library, Runtime, TenonError
from hypothesis import HealthCheck, settings

# Every run tries the same cases. `--hypothesis-profile=thorough` tries many more, and new ones.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=2000
)


def pytest_configure(config):
    settings.load_profile(config.getoption("--hypothesis-profile") or "seeded")


@pytest.fixture(scope="session")
def library(build_dir):
    return Library(build_dir / "lib" / "libtenon.so")


@pytest.fixture(scope="session")
def default_runtime(library):
    """For what runs no vector code."""
    return Runtime(library)


@pytest.fixture(scope="session", params=["baseline", "avx2", "avx512"])
def runtime(library, request):
    config = {"plugins": {"cpu": {"vector_target": request.param}}}
    try:
        return Runtime(library, text=json.dumps(config))
    except TenonError as error:
        if error.code != Code.CONFIG or request.param == "baseline":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="module", autouse=True)
def overflow_quietly():
    with np.errstate(all="ignore"):
        yield
