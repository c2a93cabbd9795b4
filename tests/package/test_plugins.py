"""A host that is already compiled uses a plugin that was built another way."""

import math
import os
import shutil

import pytest
from outsider import configure, run


@pytest.fixture(scope="module")
def host(source_dir, build_dir, tmp_path_factory):
    """It has no path to libtenon, so it runs on whichever installation it is pointed at."""
    program = tmp_path_factory.mktemp("host") / "host"
    source = source_dir / "tests" / "package" / "softplus_host.cpp"
    flags = [f"-I{source_dir / 'sdk' / 'include'}", f"-L{build_dir / 'lib'}", "-ltenon"]
    run("g++", "-std=c++20", source, *flags, "-o", program)
    return program


@pytest.mark.parametrize(
    "variables",
    [{"CMAKE_CXX_COMPILER": "clang++-19"}, {"CMAKE_CXX_FLAGS": "-D_GLIBCXX_USE_CXX11_ABI=0"}],
    ids=["clang", "old-string-abi"],
)
def test_a_dropped_in_op_is_called_and_differentiated(host, prefix, tmp_path, variables):
    environment = os.environ | {"LD_LIBRARY_PATH": str(prefix / "lib")}
    assert "acme.softplus" in run(host, env=environment)

    build = tmp_path / "build"
    examples = prefix / "share" / "tenon" / "examples"
    configure(
        examples, build, CMAKE_PREFIX_PATH=prefix, CMAKE_CUDA_COMPILER="NOTFOUND", **variables
    )
    run("cmake", "--build", build, "--target", "acme")
    shutil.copy(build / "examples" / "plugins" / "libacme.so", prefix / "lib" / "tenon" / "plugins")

    value, slope = map(float, run(host, env=environment).split())
    assert value == pytest.approx(math.log1p(math.exp(2)) / 2, rel=1e-5)
    assert slope == pytest.approx(1 / (1 + math.exp(-2)), rel=1e-5)
