"""The C ABI changes only on purpose, and never so that code built for an older one breaks."""

import json
import re
import subprocess

import numpy as np
import pytest
from pin import HERE, INCLUDE, OPS_PIN, PIN, describe, describe_ops, output_of, parse

each_frozen_version = pytest.mark.parametrize(
    "frozen", sorted(HERE.glob("v*/")), ids=lambda path: path.name
)


@pytest.fixture(scope="module")
def abi():
    return describe(INCLUDE)


def exports(library):
    """The symbols that a library defines for others, but for the names of its versions."""
    table = output_of("nm", "--dynamic", "--defined-only", "--format=posix", library)
    return {line.split()[0] for line in table.splitlines() if line.split()[1] != "A"}


def test_the_headers_match_the_pin(abi):
    assert abi == parse(PIN.read_text()), "if this is meant, run: python3 tests/abi/pin.py"


def test_the_ops_match_their_pin(build_dir):
    advice = "an op may only gain optional parameters; then run: python3 tests/abi/pin.py"
    assert describe_ops(build_dir) == parse(OPS_PIN.read_text()), advice


def arguments_of(ops):
    """Each op's inputs, and its attributes with their kinds and defaults, both in order."""
    found = {
        op: (re.findall(r"[\w.?]+", inputs), []) for op, inputs in ops.items() if " " not in op
    }
    for name, fact in ops.items():
        op, _, attribute = name.partition(" ")
        if attribute:
            found[op][1].append(f"{attribute}: {fact}")
    return found


def test_the_ops_of_each_release_have_only_gained_what_they_declare(build_dir, tenon_command):
    now = arguments_of(describe_ops(build_dir))
    additions = {
        op["name"]: op["additions"] for op in json.loads(tenon_command("ops", "--json").stdout)
    }
    first_counts = {}
    for release in sorted(HERE.glob("ops-v*.txt")):
        for op, released in arguments_of(parse(release.read_text())).items():
            for old, new in zip(released, now[op], strict=True):
                assert new[: len(old)] == old, op
            first_counts.setdefault(op, sum(map(len, released)))
    assert first_counts
    for op, count in first_counts.items():
        assert sum(map(len, now[op])) - additions[op] == count, f"{op}: declare them added_later()"


@each_frozen_version
def test_the_headers_only_add_to_a_frozen_version(abi, frozen):
    old = describe(frozen)
    del old["constant TENON_ABI_VERSION"]
    for name, fact in old.items():
        has_size = old.get(f"member {name.removeprefix('struct ')}.size") == "at 0, size_t"
        # Plugins of version 1 index the library's arrays of parameters.
        if has_size and name != "struct TenonParameter":
            assert int(abi[name].split()[0]) >= int(fact.split()[0]), name
        else:
            assert abi.get(name) == fact, name


def test_libtenon_exports_its_versioned_functions_and_nothing_else(abi, build_dir):
    declared = {name.removeprefix("function ") for name in abi if name.startswith("function ")}
    symbols = exports(build_dir / "lib" / "libtenon.so.1")
    assert all(re.fullmatch(r"\w+@@TENON_\d+", symbol) for symbol in symbols), symbols
    assert {symbol.split("@")[0] for symbol in symbols} == declared - {"tenon_plugin"}


def test_each_shipped_plugin_exports_its_entry_point_alone(build_dir):
    plugins = {path.name: exports(path) for path in (build_dir / "lib/tenon/plugins").glob("*.so")}
    assert "libtenon_cpu.so" in plugins
    assert plugins == {name: {"tenon_plugin"} for name in plugins}


@each_frozen_version
def test_a_plugin_built_against_a_frozen_version_runs(frozen, build_dir, tenon_command, tmp_path):
    plugin, x, y = tmp_path / "libfrozen.so", tmp_path / "x.npy", tmp_path / "y.npy"
    flags = ["-std=c11", "-shared", "-fPIC", f"-I{frozen}", f"-L{build_dir / 'lib'}"]
    output_of("cc", *flags, HERE / "plugin.c", "-ltenon", "-o", plugin)
    np.save(x, np.asfortranarray([[1, 2, 3], [4, 5, 6]], dtype=np.float32))

    result = tenon_command(
        "op", "frozen.scale", x, "--set", "factor=0.5", "-o", y, "--plugin", plugin
    )
    assert result.returncode == 0, result.stderr
    assert np.load(y).tolist() == [[0.5, 1, 1.5], [2, 2.5, 3]]


def test_no_struct_ends_in_padding_that_a_later_member_could_hide_in():
    command = ["cc", "-fsyntax-only", "-Wpadded", f"-I{INCLUDE}", "-xc", INCLUDE / "tenon/tenon.h"]
    warnings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "padding struct" in warnings
    assert "padding struct size" not in warnings
