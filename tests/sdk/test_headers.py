"""What the SDK's headers promise of the code that compilers make from them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

INCLUDE = Path(__file__).parents[2] / "sdk" / "include"


def compile_text(command, source, path):
    path.write_text(source)
    result = subprocess.run(
        [*command, "-std=c++20", f"-I{INCLUDE}", path], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_an_accessor_is_plain_stride_arithmetic(tmp_path):
    source = """
        #include <tenon/accessor.hpp>
        float read(const tenon::Accessor<const float, 3>& x, long i, long j, long k) {
          return x(i, j, k) + x[k][j][i];
        }"""
    assembly = compile_text(["c++", "-O2", "-S", "-o", "-"], source, tmp_path / "read.cpp")
    instructions = re.findall(r"^\t([a-z][\w.]*)", assembly, re.MULTILINE)
    assert 0 < len(instructions) < 30
    assert not [name for name in instructions if re.fullmatch(r"call\w*|j\w+|bl?|b\.\w+", name)]


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs the CUDA toolkit")
def test_accessors_and_thrust_complex_compile_as_gpu_code(tmp_path):
    source = """
        #include <tenon/tenon.hpp>
        #include <thrust/complex.h>
        using Complex = thrust::complex<double>;
        static_assert(tenon::dtype_of<Complex> == tenon::DType::complex128);
        static_assert(std::is_same_v<tenon::real_of<thrust::complex<float>>, float>);
        __global__ void square(tenon::Accessor<Complex, 2> x) {
          x(blockIdx.x, threadIdx.x) = x.at(blockIdx.x, threadIdx.x) * x[blockIdx.x][threadIdx.x];
        }
        void launch(const tenon::Tensor& x) { square<<<1, 1>>>(x.accessor<Complex, 2>()); }"""
    output = tmp_path / "square.ptx"
    compile_text(["nvcc", "-ptx", "-o", output], source, tmp_path / "square.cu")
    assert "trap" in output.read_text()
