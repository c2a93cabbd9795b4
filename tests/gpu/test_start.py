"""A plugin made with TENON_DEVICE_PLUGIN starts only when it is wanted."""

import ctypes as c
import json

import numpy as np
import pytest
from binding import Code, Runtime, TenonError


@pytest.fixture
def start(library, build_dir):
    folders = [str(build_dir / "tests" / "gpu" / "probe")]
    return lambda **config: Runtime(library, text=json.dumps({"plugin_dirs": folders} | config))


def has_started(runtime):
    try:
        runtime.call("test.started", np.ones(1))
    except TenonError as error:
        if error.code != Code.NOT_FOUND:
            raise
        return False
    return True


def use_device(runtime, name=b"probe"):
    runtime.library.call(
        "memory_trim", runtime.handle, runtime.library.result(c.c_int32 * 4, "device_parse", name)
    )


def test_other_devices_do_not_start_it(start):
    runtime = start()
    assert runtime.call("add", np.ones(2), 1).numpy().tolist() == [2, 2]
    use_device(runtime, b"cpu")
    with pytest.raises(TenonError):
        use_device(runtime, b"absent")
    assert not has_started(runtime)


@pytest.mark.parametrize("want", [use_device, Runtime.info, Runtime.ops])
def test_its_device_or_a_report_starts_it(start, want):
    runtime, other = start(), start()
    want(runtime)
    assert has_started(runtime)
    assert not has_started(other)


@pytest.mark.parametrize("config", [{"devices": ["probe"]}, {"plugins": {"probe": {}}}])
def test_a_config_that_names_it_starts_it(start, config):
    assert has_started(start(**config))


def test_a_disabled_one_never_starts(start):
    runtime = start(plugins={"probe": {"enabled": False}})
    runtime.info()
    assert not has_started(runtime)
