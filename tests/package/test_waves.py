"""The example `waves`."""

import subprocess
from xml.etree import ElementTree


def test_it_recovers_the_hidden_map_and_draws_both(build_dir, tmp_path):
    done = subprocess.run(
        [build_dir / "examples" / "waves"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    _, *steps, _ = done.stdout.splitlines()
    (_, first_misfit, first_error), (_, misfit, error) = (
        map(float, steps[i].split()) for i in (0, -1)
    )
    assert (first_error, error < 0.2, misfit < first_misfit / 1000) == (1, True, True)
    titles = ElementTree.parse(tmp_path / "waves.svg").iterfind(".//{*}text")
    assert [title.text for title in titles] == ["Hidden", "Recovered"]


def test_a_picture_that_cannot_be_written_is_an_error(build_dir, tmp_path):
    command = [build_dir / "examples" / "waves", "--svg", tmp_path / "missing" / "waves.svg"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "cannot write" in done.stderr
