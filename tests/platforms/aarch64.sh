#!/usr/bin/env bash
# Cross-compiles for 64-bit Arm, and runs the tests under qemu-user. It adds an architecture to the
# system's packages, so platforms.sh runs it in a Debian of its own.
set -euo pipefail

if [[ ! -e build/arm-python/complete ]]; then
  dpkg --add-architecture arm64
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    g++-aarch64-linux-gnu qemu-user cmake ninja-build ccache patchelf python3-venv \
    libboost-dev libcli11-dev libdlpack-dev libprotozero-dev nlohmann-json3-dev \
    {libfmt-dev,libhwy-dev,libtbb-dev,zlib1g-dev,libgtest-dev,libboost-context-dev}:arm64 \
    {libopenblas0-pthread,libfftw3-double3,libfftw3-single3,libpython3-dev,libexpat1}:arm64 >/dev/null

  # Only one architecture's interpreter can be installed, so Arm's is just unpacked.
  rm -rf build/arm-python && mkdir -p build/arm-python
  (cd build/arm-python && apt-get download "$(py3versions --default)-minimal:arm64" && dpkg -x ./*.deb .)
  python3 -m venv build/arm-python/host
  build/arm-python/host/bin/pip install --quiet --constraint tests/requirements.txt nanobind
  build/arm-python/host/bin/pip install --quiet --target build/arm-python/packages --only-binary :all: \
    --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 \
    --constraint tests/requirements.txt array-api-strict gguf hypothesis jsonschema ml_dtypes nanobind-backend \
    numpy pytest
  touch build/arm-python/complete
fi

cmake --preset aarch64 -DTENON_BUILD_PYTHON=ON \
  -DPython_EXECUTABLE="$PWD/build/arm-python/host/bin/python" >/dev/null
cmake --build build/aarch64 --parallel "$(nproc)" --target tenon_tests tenon_python_package

# An emulated program's memory is mixed with the emulator's.
measures_memory='HugePages|^Runtimes[.]|^Soak[.]'
ctest --test-dir build/aarch64 --parallel "$(nproc)" --output-on-failure --progress \
  --no-tests=error --timeout 900 --exclude-regex "$measures_memory"

# The op suites against NumPy. Each core gets a share, in a process of its own.
export PYTHONPATH=$PWD/build/arm-python/packages:$PWD/tests/bundle
seq "$(nproc)" | xargs --max-procs=0 -I{} \
  qemu-aarch64 -cpu neoverse-n1 "build/arm-python/usr/bin/$(py3versions --default)" -m pytest -q \
  -p device_tests --share="{}/$(nproc)" --build-dir=build/aarch64 --hypothesis-profile=brief \
  -k "not avx" --ignore=tests/python/test_{config,fftw,profile}.py tests/python
