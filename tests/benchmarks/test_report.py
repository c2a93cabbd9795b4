"""The benchmarks' report, on made-up figures and a stand-in for the engines. Nothing is timed."""

import json
import re

import pytest
import report
from measure import PEER, TENON, Result, Run, run_engines
from programs import MeasurementError
from rows import OPS, PLANS, TABLES


def cells(run, title):
    (row,) = (row for row in PLANS if row.title.startswith(title))
    (line,) = report.cases_of(row, run)
    return [cell.replace(report.TIMES, "x") for cell in line.cells(names_peer=True)[1:]]


def engines_that_give(folder, onnx_runtime, openvino):
    """A program that answers as onnx_engines.py does."""
    for engine, values in (("ONNX Runtime", onnx_runtime), ("OpenVINO", openvino)):
        lines = ({"name": "resnet18/1", "seconds": s, "values": values} for s in (2, 1, 3))
        (folder / engine).write_text("\n".join(map(json.dumps, lines)))
    program = folder / "python"
    program.write_text(f'#!/bin/sh\ncat "{folder}/$2"\n')
    program.chmod(0o755)
    return program


@pytest.mark.parametrize(
    ("peers", "expected"),
    [
        (
            {PEER: 4, "ONNX Runtime": 3, "OpenVINO": 1},
            ["1 s, OpenVINO", "1x", "1.7x", "**missed**"],
        ),
        ({PEER: 2, "ONNX Runtime": 3}, ["2 s, libtorch", "2x", "1.7x", "met"]),
        ({}, ["", "", "1.7x", ""]),
    ],
)
def test_a_network_is_held_against_the_fastest_peer_that_ran(peers, expected):
    run = Run()
    for side, seconds in {TENON: 1, **peers}.items():
        run.record(side, "resnet18/1", Result(seconds))
    assert cells(run, "ResNet-18, one image") == ["1 s", *expected]


def test_shares_of_multiply_adds_are_of_the_fastest_limit():
    run = Run()
    run.record(TENON, "limit/multiply_add/before", Result(1, multiply_adds=100))
    run.record(TENON, "limit/multiply_add/after", Result(2, multiply_adds=100))
    run.record(TENON, "limit/memcpy/after", Result(1, bytes_per_second=1000))
    run.record(TENON, "minilm/32x128", Result(5, multiply_adds=400))
    run.record("OpenVINO", "minilm/32x128", Result(10))
    expected = ["0.80", "0.40, OpenVINO", "2x", "0.90", "**missed**"]
    assert cells(run, "Multiply-adds of MiniLM") == expected


def test_the_chain_is_held_against_eager_tenon():
    run = Run()
    run.record(TENON, "chain/100_ops", Result(1))
    run.record(TENON, "eager_tenon/chain/100_ops", Result(4))
    assert cells(run, "A compiled chain") == ["1 s", "4 s, eager Tenon", "4x", "3x", "met"]


def test_an_engine_counts_with_its_fastest_file(tmp_path):
    run = Run()
    run_engines(run, engines_that_give(tmp_path, [1, 2], [1, 2.00001]), ["resnet18/1"])
    assert run.results["OpenVINO"]["resnet18/1"].seconds == 1


@pytest.mark.parametrize("values", [[1, 2.01], [1], [1, float("nan")], [1, float("inf")]])
def test_engines_that_disagree_are_refused(tmp_path, values):
    with pytest.raises(MeasurementError, match="OpenVINO: resnet18/1: the engines' results differ"):
        run_engines(Run(), engines_that_give(tmp_path, [1, 2], values), ["resnet18/1"])


def test_a_table_runs_only_its_own_workloads():
    known = ["call/add", "minilm/1x16", "resnet18/8"]
    assert report.workloads_of(OPS, known, "") == ["call/add"]
    with pytest.raises(MeasurementError, match="names start with minilm, resnet18"):
        report.workloads_of(PLANS, known, "call")


@pytest.mark.parametrize("name", TABLES)
def test_writing_one_table_of_the_docs_keeps_the_others(tmp_path, name):
    page = tmp_path / "performance.md"
    page.write_text((report.DOCS / page.name).read_text())
    report.write_table(page, name, "new\n")
    tables = re.findall(r"<!-- table of (\w+) -->\n(.*)", page.read_text())
    assert {key: first == "new" for key, first in tables} == {key: key == name for key in TABLES}
