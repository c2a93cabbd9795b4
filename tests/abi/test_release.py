"""What was built with the whole SDK of release 0.1, which comes from the repository's history."""

import subprocess

import numpy as np
import pytest
from pin import HERE, output_of

RELEASE = "4c7f6a7"


@pytest.fixture(scope="module")
def sdk(source_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    if not (source_dir / ".git").exists() or (source_dir / ".git" / "shallow").exists():
        pytest.skip("these sources come without their history")
    packed = subprocess.check_output(["git", "archive", RELEASE, "sdk"], cwd=source_dir)
    subprocess.run(["tar", "--extract"], input=packed, cwd=folder, check=True)
    return folder / "sdk"


def build(sdk, build_dir, source, output, *flags):
    libraries = [f"-L{build_dir / 'lib'}", f"-Wl,-rpath,{build_dir / 'lib'}", "-ltenon"]
    output_of("c++", "-std=c++20", f"-I{sdk / 'include'}", *flags, source, *libraries, "-o", output)
    return output


def test_the_frozen_headers_are_the_releases(sdk):
    headers = sorted((sdk / "include").rglob("*.h"))
    assert headers
    for header in headers:
        assert (HERE / "v1" / header.relative_to(sdk / "include")).read_text() == header.read_text()


def test_its_kernel_serves_an_op_that_has_gained_an_attribute(
    sdk, build_dir, tenon_command, tmp_path
):
    source, x, y = HERE / "release_kernel.cpp", tmp_path / "x.npy", tmp_path / "y.npy"
    plugin = build(sdk, build_dir, source, tmp_path / "libvendor.so", "-shared", "-fPIC")
    np.save(x, [1.0, 2.0, 3.0])

    def result(*settings):
        options = [f"--set={setting}" for setting in settings]
        done = tenon_command("op", "cumulative_sum", x, *options, "-o", y, "--plugin", plugin)
        assert done.returncode == 0, done.stderr
        return np.load(y).tolist()

    assert result() == result("reverse=false") == [100, 101, 102]
    assert result("include_initial=true") == [200, 201, 202, 203]
    # It is passed over for the definition, which flips what a forward call gives.
    assert result("reverse=true") == [102, 101, 100]


def test_its_example_host_runs(sdk, build_dir, tmp_path):
    tour = build(sdk, build_dir, sdk / "examples" / "tour" / "tour.cpp", tmp_path / "tour")
    assert "The distance from grey is 0.1025" in output_of(tour)
