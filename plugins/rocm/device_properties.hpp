// Reads hipDeviceProp_t, the one struct of HIP's that the plugin needs, and which ROCm 6 changed.
#pragma once

#include <hip/hip_version.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "api.hpp"
#include "backend/driver.hpp"
#include "backend/vendor.hpp"

namespace tenon::rocm {

/// The function that fills one version of the struct, and the offsets of its members. Its name
/// comes first in both.
struct PropertiesLayout {
  const char* function;
  std::size_t memory_bytes, warp_size, max_grid, multiprocessors, architecture;
};

constexpr PropertiesLayout layout_of_hip(int major) {
  return major == 5 ? PropertiesLayout{"hipGetDeviceProperties", 256, 276, 296, 336, 396}
                    : PropertiesLayout{"hipGetDevicePropertiesR0600", 288, 308, 336, 388, 1160};
}

// The headers at hand vouch for one of the two.
static_assert([](PropertiesLayout own) {
  return offsetof(hipDeviceProp_t, name) == 0 &&
         own.memory_bytes == offsetof(hipDeviceProp_t, totalGlobalMem) &&
         own.warp_size == offsetof(hipDeviceProp_t, warpSize) &&
         own.max_grid == offsetof(hipDeviceProp_t, maxGridSize) &&
         own.multiprocessors == offsetof(hipDeviceProp_t, multiProcessorCount) &&
         own.architecture == offsetof(hipDeviceProp_t, gcnArchName);
}(layout_of_hip(HIP_VERSION_MAJOR)));

/// `check(result)` throws for a failure.
template <class Check>
gpu::Properties read_properties(const support::Library& hip, int major, int device,
                                const Check& check) {
  const PropertiesLayout layout = layout_of_hip(major);
  alignas(16) std::array<char, 4096> bytes{};
  check(hip.find<hipError_t(void*, int)>(layout.function)(bytes.data(), device));
  const auto at = [&]<class T>(std::size_t offset, T value) {
    std::memcpy(&value, &bytes.at(offset), sizeof value);
    return value;
  };
  return {.description = gpu::describe_device(bytes.data(), at(layout.memory_bytes, std::size_t{})),
          .architecture = &bytes.at(layout.architecture),
          .warp_size = at(layout.warp_size, 0),
          .multiprocessors = at(layout.multiprocessors, 0),
          // A grid has fewer than 2^32 threads.
          .max_blocks = std::min<std::int64_t>(at(layout.max_grid, 0), UINT32_MAX / 1024)};
}

}  // namespace tenon::rocm
