"""The generated pages are current."""

import onnx_operators
import op_reference


def test_the_ops_are_what_the_records_give(build_dir):
    page = op_reference.PAGE.read_text()
    assert page == op_reference.render(build_dir), "run python3 tests/docs/op_reference.py"


def test_the_onnx_operators_are_those_of_the_table():
    page = onnx_operators.PAGE.read_text()
    assert page == onnx_operators.render(), "run python3 tests/docs/onnx_operators.py"
