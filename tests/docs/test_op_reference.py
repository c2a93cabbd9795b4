"""The op reference is current."""

from op_reference import PAGE, render


def test_the_page_is_what_the_records_give(build_dir):
    assert PAGE.read_text() == render(build_dir), "run python3 tests/docs/op_reference.py"
