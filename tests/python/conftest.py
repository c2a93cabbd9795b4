"""The runtimes under test: one for each vector target, or the one that --device asks for."""

import json

import numpy as np
import pytest
from binding import Code, Runtime, TenonError
from mirror import DeviceRuntime, config_for


@pytest.fixture(scope="session")
def default_runtime(library, build_dir, pytestconfig):
    """For what runs no vector code."""
    device = pytestconfig.getoption("--device")
    if device is None:
        return Runtime(library)
    config = config_for(device, build_dir, pytestconfig.getoption("--device-config"))
    return DeviceRuntime(library, config)


def pytest_generate_tests(metafunc):
    if "runtime" in metafunc.fixturenames and metafunc.config.getoption("--device") is None:
        targets = ["baseline", "avx2", "avx512"]
        metafunc.parametrize("runtime", targets, indirect=True, scope="session")


@pytest.fixture(scope="session")
def runtime(library, default_runtime, request):
    if isinstance(default_runtime, DeviceRuntime):
        return default_runtime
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
