"""What the example plugins compute, against NumPy."""

import shutil
import subprocess

import numpy as np
import pytest


@pytest.fixture
def run_op(tenon_command, build_dir, tmp_path):
    """Runs an op of an example, given by its name, or of the plugin at a path."""

    def run(plugin, op, inputs, *options, outputs=1):
        if isinstance(plugin, str):
            plugin = build_dir / "examples" / "plugins" / f"lib{plugin}.so"
        files = [tmp_path / f"x{i}.npy" for i in range(len(inputs))]
        for file, values in zip(files, inputs, strict=True):
            np.save(file, values)
        results = [tmp_path / f"y{i}.npy" for i in range(outputs)]
        targets = [word for file in results for word in ("-o", file)]
        done = tenon_command("op", op, *files, *targets, *options, "--plugin", plugin)
        assert done.returncode == 0, done.stderr
        return [np.load(file) for file in results], done.stderr

    return run


@pytest.mark.parametrize("beta", [1.0, 2.5, -0.5])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_softplus_is_accurate_over_the_whole_range(dtype, beta, run_op):
    x = np.array([-np.inf, -6e4, -800, -30, -1, 0, 0.5, 30, 800, 6e4, np.inf, np.nan], dtype)
    (y,), _ = run_op("acme", "acme.softplus", [x], "--set", f"beta={beta}")
    with np.errstate(invalid="ignore"):
        expected = (np.logaddexp(0, beta * x.astype(np.float64)) / beta).astype(dtype)
    np.testing.assert_allclose(y, expected, rtol=4 * np.finfo(dtype).eps, strict=True)


def test_softplus_takes_integers_and_has_a_default_beta(run_op):
    (y,), _ = run_op("acme", "acme.softplus", [np.array([0, 1])])
    np.testing.assert_allclose(y, np.float32([0.6931472, 1.3132616]), rtol=1e-6, strict=True)


def test_softplus_is_under_30_lines(source_dir):
    assert (source_dir / "sdk/examples/softplus/softplus.cpp").read_text().count("\n") < 30


@pytest.mark.parametrize(
    "compiler", [["clang++-19"], ["c++", "-D_GLIBCXX_USE_CXX11_ABI=0"]], ids=["clang", "old_abi"]
)
def test_softplus_works_from_another_toolchain(compiler, source_dir, build_dir, tmp_path, run_op):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed; ./dev lint installs it")
    plugin, sdk = tmp_path / "libacme.so", source_dir / "sdk"
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{sdk / 'include'}", f"-L{build_dir / 'lib'}"]
    source = sdk / "examples/softplus/softplus.cpp"
    subprocess.run([*compiler, *flags, source, "-ltenon", "-o", plugin], check=True)
    (y,), _ = run_op(plugin, "acme.softplus", [np.zeros(1)], "--set", "beta=2")
    np.testing.assert_allclose(y, [np.log(2) / 2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_moments_survive_a_large_mean(dtype, run_op):
    x = np.random.default_rng(0).normal(1e4, 1, (50, 300)).astype(dtype)
    (mean, variance), _ = run_op("moments", "acme.moments", [x], outputs=2)
    exact = x.astype(np.float64)
    np.testing.assert_allclose(mean, exact.mean(0).astype(dtype), rtol=1e-6, strict=True)
    np.testing.assert_allclose(variance, exact.var(0).astype(dtype), rtol=1e-6, strict=True)


def test_the_toy_device_adds_by_itself_and_borrows_the_cpu_for_the_rest(run_op):
    inputs = [np.float32([[1, 2], [3, 4]]), np.float32([10, 20])]
    (total,), warnings = run_op("toy", "add", inputs, "--device", "toy")
    assert (total.tolist(), warnings) == ([[11, 22], [13, 24]], "")
    (product,), warnings = run_op("toy", "multiply", inputs, "--device", "toy")
    assert product.tolist() == [[10, 40], [30, 80]]
    assert "runs on cpu" in warnings
