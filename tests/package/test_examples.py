"""The example hosts, as the build under test made them."""

import subprocess

from outsider import assert_c_host, assert_tour, run


def test_tour(build_dir):
    assert_tour(run(build_dir / "examples" / "tour"))


def test_tour_follows_a_config(build_dir, tmp_path):
    config = tmp_path / "double.json"
    config.write_text('{"dtypes": {"floating": "float64"}}')
    output = run(build_dir / "examples" / "tour", "--config", config)
    assert_tour(output)
    assert "float64" in output


def test_tour_names_a_config_that_is_missing(build_dir, tmp_path):
    command = [build_dir / "examples" / "tour", "--config", tmp_path / "missing.json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "missing.json" in result.stderr


def test_shared_arrays(build_dir):
    lines = run(build_dir / "examples" / "shared_arrays").splitlines()
    assert lines[:2] == ["The host's last particle moved to 17.", "The table adds up to 15."]
    assert "read-only" in lines[2]
    assert lines[3:] == ["The row runs from 4 to 6.", "Tenon let go of 6 cells."]


def test_c_host(build_dir):
    assert_c_host(run(build_dir / "examples" / "c_host"))
