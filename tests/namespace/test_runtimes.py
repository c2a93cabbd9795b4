"""Configs, plugins, models and threads."""

import copy
import json
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tenon as xp
from numpy.testing import assert_allclose
from onnx_files import make_model, noise
from tenon._codegen import module_for

WIDE = {"dtypes": {"floating": "float64"}}
# It ends only if it is stopped.
ENDLESS = """y = Loop("", go, x)
             <body = turn (int64 i, bool c, float[1] a) => (bool d, float[1] b) {
                 d = Identity(c)  b = Sin(a) }>"""


def test_a_device_carries_its_runtime(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(WIDE))
    configs = [WIDE, {"dtypes": {"floating": xp.float64}, "plugin_dirs": [tmp_path]}]
    configs += [" " + json.dumps(WIDE), tmp_path / "config.json", str(tmp_path / "config.json")]
    for runtime in map(xp.Runtime, configs):
        x = xp.asarray([0.1], device=runtime.device())
        assert x.dtype is xp.ones(1, device=x.device).dtype is (xp.astype(x, "i32") / 2).dtype
        assert (x.dtype, (x + np.ones(1)).device.runtime) == (xp.float64, runtime)
        with pytest.raises(ValueError, match="different runtimes"):
            x + xp.ones(1)
        assert xp.asarray([[x[0], 1.0]]).device == x.device
        assert (x + xp.ones(1).to_device(x.device)).item() == 1.1
    with pytest.raises(ValueError, match='did you mean "float32"'):
        xp.Runtime({"dtypes": {"floating": "flaot32"}})


def test_a_device_is_copied_with_its_runtime_and_unpickled_into_the_default_one():
    device = xp.Runtime(WIDE).device("cpu")
    assert copy.copy(device) == copy.deepcopy(device) == device
    assert pickle.loads(pickle.dumps(device)) == xp.default_runtime().device("cpu") != device


def test_the_default_runtime_can_be_replaced():
    before = xp.default_runtime()
    try:
        xp.set_default_runtime(xp.Runtime(WIDE))
        assert xp.asarray(1.0).dtype is xp.sqrt(2).dtype is xp.float64
    finally:
        xp.set_default_runtime(before)


def test_a_plugins_ops_become_functions(build_dir):
    runtime = xp.Runtime()
    assert not hasattr(xp, "nobody")
    runtime.load_plugin(build_dir / "examples" / "plugins" / "libacme.so")
    x = xp.asarray([-1.0, 2.0], xp.float64, device=runtime.device())
    x.requires_grad = True
    y = xp.acme.softplus(x, beta=2)
    assert_allclose(y.detach(), np.logaddexp(0, 2 * x.numpy()) / 2)
    assert_allclose(xp.grad(xp.sum(y), x), 1 / (1 + np.exp(-2 * x.numpy())))
    assert xp.acme.softplus.__doc__.startswith("A smooth max")
    assert "acme" in dir(xp)


def test_any_record_gives_valid_source():
    def attribute(name, default, required=False):
        return {
            "name": name,
            "kind": "real",
            "required": required,
            "nullable": False,
            "default": default,
        }

    record = {"name": "my-ops.2d.in", "doc": '"""\n\\ raise', "elementwise": False}
    record |= {"inputs": [{"name": "lambda", "optional": True, "list": False}], "gives_list": False}
    record["attributes"] = [attribute("_a", {"real": "-inf"}), attribute("out", None, True)]
    names = {}
    exec(module_for([record | {"outputs": ["class", "1"]}]), names)
    function = names["n2d_in"]
    assert (function.__doc__, function.__defaults__) == (record["doc"], (None, -np.inf))


def test_every_built_in_op_gives_the_results_that_its_record_names():
    runtime = xp.default_runtime()
    for op in (op for op in runtime.ops() if op["plugin"] == "tenon"):
        sample = op["samples"][0]
        dtype = "float32" if "float32" in op["dtypes"] else op["dtypes"][0]
        inputs = []
        for x in sample["inputs"]:
            values = np.random.default_rng(0).uniform(x["low"], x["high"], x["shape"])
            if sample["diagonal"] and not inputs:
                values += sample["diagonal"] * np.eye(*values.shape[-2:])
            inputs.append(xp.astype(np.asarray(values), x["dtype"] or dtype))
        results = runtime.call_list(op["name"], *inputs, **sample["attributes"])
        assert op["gives_list"] or len(results) == (len(op["outputs"]) or 1), op["name"]
        assert getattr(xp._ops, op["name"]).__doc__ == op["doc"]


def test_an_error_keeps_its_code_between_processes():
    with pytest.raises(ValueError, match=r"cannot multiply \(2, 3\)") as caught:
        xp.ones((2, 3)) @ xp.ones((2, 3))
    again = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(again, xp.Error)
    assert (again.code, str(again)) == (xp.ErrorCode.SHAPE, str(caught.value))


def test_a_model_runs_trains_and_is_saved(tmp_path):
    x, w = noise(2, 3), noise(3, 4)
    content = make_model("p = MatMul(x, w)  y = Relu(p)", {"x": x}, weights={"w": w})
    model = xp.Graph.load(content.SerializeToString(), trainable=True)
    assert model.inputs[0][:3] == ("x", xp.float32, (-1, -1))
    xp.sum(model.run({"x": x})["y"]).backward()
    with xp.no_grad():
        for weight in model.leaves().values():
            weight -= weight.grad
    model.save(tmp_path / "tuned.onnx")
    tuned, w = xp.Graph.load(tmp_path / "tuned.onnx"), w - x.T @ (x @ w > 0)
    for given in (x, x.tolist(), xp.asarray(x), x.astype(">f4")):
        assert_allclose(tuned.run({"x": given})["y"], np.maximum(x @ w, 0), 1e-5, 1e-6)
    with pytest.raises((KeyError, ValueError), match='"z"'):
        tuned.run({"z": x})


def test_fractions_are_not_cut_to_fit_an_input():
    model = xp.Graph.capture(xp.negative, np.arange(2), inputs=["ids"], outputs=["y"])
    assert model.run({"ids": [1, 2]})["y"].tolist() == [-1, -2]
    with pytest.raises(TypeError, match="'ids' is int64"):
        model.run({"ids": [1.5, 2]})


@pytest.fixture
def ctrl_c():
    """As at a terminal. A shell's background job starts with the signal ignored."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_a_model_while_other_threads_run(ctrl_c):
    inputs = {"x": noise(1), "go": np.asarray(True)}
    model = xp.Graph.load(make_model(ENDLESS, inputs).SerializeToString())
    main = threading.current_thread()

    def interrupt():
        while sys._current_frames()[main.ident].f_code.co_name != "run":
            time.sleep(0.01)
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        model.run(inputs)
    assert model.run(inputs | {"go": np.asarray(False)})["y"].numpy() == inputs["x"]


def test_threads_share_functions_and_lend_their_arrays():
    twice = xp.compile(lambda x: xp.sum(x * 2))

    def work(count):
        return sum(twice(np.ones(count)).item() + xp.sum(np.ones(count)).item() for _ in range(20))

    counts = [1, 300, 70_000] * 8
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, counts)) == [60 * count for count in counts]
