"""`tenon check` passes what is sound, and names each planted fault."""

import json
import re

import pytest

ROW = re.compile(r"^(\w+) +(\S.*?) +(\d+)  (ok|FAILED|skipped)", re.MULTILINE)


def rows(result, outcome):
    """The check and the subject of each row of the table that has this outcome."""
    return {(row[1], row[2]) for row in ROW.finditer(result.stdout) if row[4] == outcome}


def assert_passes(result, *expected):
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert rows(result, "ok") >= set(expected)


def device_rows(device):
    routes = {f"cpu to {device}", f"{device} to cpu", f"{device} to {device}"}
    own = {(check, device) for check in ("allocation", "memory", "streams")}
    return own | {("copies", route) for route in routes}


@pytest.fixture(scope="module")
def ops(tenon_command):
    return [
        op for op in json.loads(tenon_command("ops", "--json").stdout) if op["plugin"] == "tenon"
    ]


@pytest.fixture
def check_faulty(tenon_command, build_dir, tmp_path):
    def run(config=None, only=(), **options):
        path = tmp_path / "config.json"
        path.write_text(json.dumps({"plugins": {"faulty": options}} | (config or {})))
        plugin, checks = build_dir / "tests/kit/libfaulty.so", [f"--only={name}" for name in only]
        return tenon_command("check", plugin, "--config", path, *checks)

    return run


def test_the_cpu_plugin_passes(tenon_command, ops):
    own = [op for op in ops if any(kernel["plugin"] == "cpu" for kernel in op["kernels"])]
    kernels = [("kernel", f"{op['name']} on cpu") for op in own]
    planned = {"prologue": "sum", "epilogue": "convolution", "constants": "matmul"}
    others = [("programs", "cpu"), *((check, f"{op} on cpu") for check, op in planned.items())]
    assert_passes(tenon_command("check", "cpu"), *device_rows("cpu"), *kernels, *others)


def test_the_built_in_ops_pass(tenon_command, ops):
    definitions = [("definition", op["name"]) for op in ops if op["defined"]]
    gradients = [("gradient", op["name"]) for op in ops if op["gradient"] == "rule"]
    assert_passes(tenon_command("check", "tenon"), *definitions, *gradients)


@pytest.mark.parametrize(
    ("plugin", "expected"),
    [
        ("acme", {("kernel", "acme.softplus on cpu"), ("gradient", "acme.softplus")}),
        ("moments", {("kernel", "acme.moments on cpu"), ("gradient", "acme.moments")}),
        ("toy", device_rows("toy:0") | {("kernel", "add on toy:0")}),
    ],
)
def test_the_examples_pass(plugin, expected, tenon_command, build_dir):
    folder = build_dir / "examples" / "plugins"
    assert_passes(tenon_command("check", f"lib{plugin}.so", cwd=folder), *expected)


def test_a_plugin_in_a_configs_folder_is_checked_by_name(tenon_command, build_dir, tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"plugin_dirs": [str(build_dir / "examples" / "plugins")]}))
    result = tenon_command("check", "acme", "--config", config)
    assert_passes(result)
    of_the_op = {(check, "acme.softplus") for check in ("gradient", "tangent", "batch")}
    assert rows(result, "ok") == {("kernel", "acme.softplus on cpu"), *of_the_op}


def test_the_faulty_plugin_passes_without_a_fault(check_faulty):
    square = [("definition", "faulty.square"), ("gradient", "faulty.square")]
    assert_passes(check_faulty(), *square, ("kernel", "subtract on cpu"))
    lazy = check_faulty(part="backend")
    assert_passes(lazy, *device_rows("lazy:0"), ("kernel", "negative on lazy:0"))


def test_its_engine_and_its_compiler_pass_without_a_fault(check_faulty):
    engine = check_faulty({"fallback": "allow"}, part="engine")
    assert_passes(engine, PROGRAMS, PROLOGUE, EPILOGUE, CONSTANTS, ("kernel", "add on plain:0"))
    assert_passes(check_faulty(part="compiler"), COMPILER)
    assert_passes(check_faulty(part="compiler", fault="takes_only_pairs"), COMPILER)


def test_what_is_never_used_is_not_called_sound(check_faulty):
    only = ["memory", "programs"]
    single = check_faulty({"fallback": "allow"}, only, part="engine", fault="takes_one_op")
    assert (single.returncode, rows(single, "skipped")) == (0, {PROGRAMS})
    unused = check_faulty({"compilers": []}, part="compiler")
    assert (unused.returncode, rows(unused, "skipped")) == (1, {COMPILER})


def test_disabled_dtypes_are_left_out(check_faulty):
    config = {"dtypes": {"disabled": ["complex128"]}}
    assert_passes(check_faulty(config, fault="gradient_lacks_conj"), ("gradient", "faulty.square"))


SQUARE = ("kernel", "faulty.square on cpu")
GRADIENT = ("gradient", "faulty.square")
SUBTRACT = ("kernel", "subtract on cpu")
NEGATIVE = ("kernel", "negative on lazy:0")
UPLOAD = ("copies", "cpu to lazy:0")
PROGRAMS = ("programs", "plain:0")
PROLOGUE = ("prologue", "faulty.twice on plain:0")
EPILOGUE = ("epilogue", "faulty.shift on plain:0")
CONSTANTS = ("constants", "faulty.shift on plain:0")
COMPILER = ("compiler", "cpu")
OP_FAULTS = [
    ("always_declines", SQUARE, "float32: the plugin served none of the calls"),
    ("float64_declines", SQUARE, "FAILED\n  faulty.square, float64: the plugin served none"),
    (
        "ignores_input_strides",
        SQUARE,
        "float32: .*reversed inputs.* is .*the contiguous call gives",
    ),
    ("ignores_target_strides", SQUARE, "reversed targets: a write outside output 0"),
    ("overruns", SQUARE, r"contiguous targets: a write outside output 0.* at \+20 "),
    ("writes_input", SQUARE, "input 0 has changed"),
    ("imprecise_float32", SQUARE, "float32: .*but float64 gives"),
    ("wrong_when_long", SQUARE, r"\(8209,\).*element \(4999,\).*but the definition gives"),
    ("shape_too_long", SQUARE, r"shape rule gives .* \(6,\), but its element \(5,\) is never"),
    ("shape_too_short", SQUARE, r"a write outside output 0, of the shape \(4,\)"),
    ("definition_differs", SQUARE, "but the definition gives"),
    ("definition_has_another_shape", ("definition", "faulty.square"), "its shape rule says"),
    ("wrong_gradient", GRADIENT, "float64: .*but central differences give"),
    ("wrong_tangent", ("tangent", "faulty.square"), "in forward mode, but .* in reverse mode"),
    ("wrong_batch", ("batch", "faulty.square"), "output 0 differs from a loop's"),
    ("gradient_lacks_conj", GRADIENT, "complex128: .*imaginary part"),
    ("gradient_detaches", GRADIENT, "the gradient of output 0 by input 0"),
    ("no_samples", ("samples", "faulty.square"), "declares no samples"),
    ("override_differs", SUBTRACT, r"int64: .*edge values.*\(from .*CPU without the plugin gives"),
    ("fails_in_place", SUBTRACT, "in place: element"),
]
BACKEND_FAULTS = [
    ("misaligned", ("allocation", "lazy:0"), "aligned to 64"),
    ("short_blocks", ("allocation", "lazy:0"), "overlap"),
    ("wrong_error", ("allocation", "lazy:0"), "not TENON_ERROR_OUT_OF_MEMORY"),
    ("copy_overruns", UPLOAD, "int8 to int8: .*contiguous to contiguous: a write outside"),
    ("copy_stops_short", UPLOAD, "complex128 to complex128: .*converts to"),
    ("copy_rounds_twice", ("copies", "cpu to cpu"), r"float64 to bfloat16: .* converts to 1\.0078"),
    ("copy_declines", ("copies", "cpu to cpu"), "served none of them"),
    ("no_wait", ("streams", "lazy:0"), "one stream waiting for another"),
    ("device_kernel_differs", NEGATIVE, r"is 0 \(from 0\), but the CPU gives -0"),
    ("device_kernel_overruns", NEGATIVE, "a write outside output 0"),
]
ENGINE_FAULTS = [
    ("source_is_rubbish", ("kernel", "subtract on plain:0"), "served none of the calls"),
    ("outputs_equal_the_first", PROGRAMS, r"element .* of output 1 is .*the CPU op by op"),
    ("has_32_registers", PROGRAMS, r"12\d steps"),
    ("skips_casts", PROGRAMS, "float32 with casts: "),
    ("skips_bfloat16_casts", PROGRAMS, "float32 with casts: "),
    ("stores_early", PROGRAMS, "in place of input 0"),
    ("prologue_repeats", PROLOGUE, r"element \(0, 1\)"),
    ("ignores_epilogue", EPILOGUE, "the CPU op by op"),
    ("state_holds_other_input", CONSTANTS, "input 1 frozen: .*the call without a constant"),
    ("state_by_address", CONSTANTS, "input 1 frozen: .*the call without a constant"),
]
COMPILER_FAULTS = [
    ("claims_nothing", COMPILER, "served none of the graphs"),
    ("part_declines", COMPILER, "served none of the graphs"),
    ("fails_on_pairs", COMPILER, "it failed on nodes"),
    ("ignores_strides", COMPILER, "linear, float32: .*transposed inputs"),
    ("keeps_first_input", COMPILER, "with new values"),
    ("drops_second_op", COMPILER, "linear then relu: call 2"),
    ("outputs_equal_the_first", COMPILER, "linear then .*: call 2"),
    ("wrong_from_third_node", COMPILER, "call 3"),
    ("wrong_for_inner_layer", COMPILER, "then linear: call"),
    ("swaps_operands", COMPILER, "then subtract: call"),
]
FAULTS = {
    "ops": OP_FAULTS,
    "backend": BACKEND_FAULTS,
    "engine": ENGINE_FAULTS,
    "compiler": COMPILER_FAULTS,
}


@pytest.mark.parametrize(
    ("part", "fault", "row", "message"),
    [
        pytest.param(part, *case, id=f"{part}-{case[0]}")
        for part, cases in FAULTS.items()
        for case in cases
    ],
)
def test_a_planted_fault_is_found_and_named(part, fault, row, message, check_faulty):
    only = [row[0]] if part == "engine" else []
    result = check_faulty({"fallback": "allow"}, only, fault=fault, part=part)
    assert result.returncode == 1, result.stdout
    assert re.search(r"^tenon: faulty has \d+ faults?\n\Z", result.stderr, re.MULTILINE)
    assert row in rows(result, "FAILED"), result.stdout
    assert re.search(message, result.stdout), result.stdout


def test_a_plugin_of_which_nothing_can_run_does_not_pass(check_faulty):
    result = check_faulty({"devices": ["cpu"]}, part="backend")
    assert result.returncode == 1
    assert rows(result, "skipped") == {("kernel", "negative on lazy")}
    assert "nothing that can be checked" in result.stderr


@pytest.mark.parametrize(
    ("plugin", "reason"),
    [("gpu", "one of the plugins tenon, cpu"), ("./missing.so", "missing.so"), ("text.so", "text")],
)
def test_a_plugin_that_cannot_be_loaded_is_an_error(plugin, reason, tenon_command, tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    result = tenon_command("check", plugin, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert reason in result.stderr


def test_the_plugin_must_be_named(tenon_command):
    assert tenon_command("check").returncode == 2


def test_the_built_in_ops_pass_in_single_precision(tenon_command, tmp_path):
    path = tmp_path / "config.json"
    path.write_text(json.dumps({"dtypes": {"disabled": ["float64", "complex128"]}}))
    assert_passes(tenon_command("check", "tenon", "--config", path), ("gradient", "tanh"))


def test_definitions_and_gradients_run_on_the_chosen_device(tenon_command, build_dir, tmp_path):
    def check(fallback):
        config = tmp_path / "config.json"
        config.write_text(json.dumps({"fallback": fallback}))
        toy = build_dir / "examples" / "plugins" / "libtoy.so"
        options = "--config", config, "--plugin", toy, "--device", "toy"
        return tenon_command(*options, "check", "tenon", "--op", "square", "--op", "exp")

    expected = {("definition", "square on toy:0"), ("gradient", "exp on toy:0")}
    assert_passes(check("allow"), *expected)
    refused = check("error")
    assert refused.returncode == 1
    assert rows(refused, "FAILED") == expected


def test_disabled_dtypes_are_no_fault(tenon_command, tmp_path):
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"dtypes": {"disabled": ["int8", "uint64"]}}))
    result = tenon_command("--config", config, "check", "cpu", "--op", "less", "--op", "sum")
    assert_passes(result, ("kernel", "less on cpu"), ("kernel", "sum on cpu"))


def test_no_ops_checks_only_the_devices(tenon_command, build_dir):
    toy = build_dir / "examples" / "plugins" / "libtoy.so"
    result = tenon_command("check", toy, "--no-ops")
    assert_passes(result, *device_rows("toy:0"))
    assert "kernel" not in result.stdout
    assert tenon_command("check", toy, "--no-ops", "--op", "add").returncode == 2


def test_a_misspelt_check_is_refused(tenon_command):
    result = tenon_command("check", "cpu", "--only", "program")
    assert result.returncode == 2
    assert "programs" in result.stderr
