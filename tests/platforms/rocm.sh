#!/usr/bin/env bash
# Inside a bare Debian 13: holds the ROCm plugin's own declarations against AMD's headers.
set -euo pipefail

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends g++ >/dev/null
amd=$(mktemp --directory)
(cd "$amd" && apt-get download -qq libamdhip64-dev librocblas-dev)
for package in "$amd"/*.deb; do dpkg-deb --extract "$package" "$amd"; done
test -e "$amd/usr/include/rocblas/rocblas.h"

g++ -std=c++20 -fsyntax-only -D__HIP_PLATFORM_AMD__ -isystem "$amd/usr/include" -Isdk/include \
  -Iplugins -Iplugins/gpu tests/platforms/rocblas.cpp plugins/rocm/*.cpp -DTENON_VERSION='""'
echo "They agree with $(cd "$amd" && echo ./*.deb)."
