// The functions of the HIP runtime that the plugin uses, which are the same in ROCm 5, 6 and 7.
#pragma once

#include <hip/hip_runtime_api.h>

#include "support/library.hpp"

namespace tenon::rocm {

// The header overloads these two with templates, so their types cannot be deduced, only checked.
using Malloc = hipError_t(void**, std::size_t);
using HostMalloc = hipError_t(void**, std::size_t, unsigned);
static_assert(requires {
  static_cast<Malloc*>(hipMalloc);
  static_cast<HostMalloc*>(hipHostMalloc);
});

struct Api {
  support::Library library;

  // NOLINTBEGIN(readability-identifier-naming)
  TENON_IMPORT(hipEventCreateWithFlags);
  TENON_IMPORT(hipEventDestroy);
  TENON_IMPORT(hipEventQuery);
  TENON_IMPORT(hipEventRecord);
  TENON_IMPORT(hipEventSynchronize);
  TENON_IMPORT(hipFree);
  TENON_IMPORT(hipGetDevice);
  TENON_IMPORT(hipGetDeviceCount);
  TENON_IMPORT(hipGetErrorName);
  TENON_IMPORT(hipGetLastError);
  TENON_IMPORT(hipHostFree);
  TENON_IMPORT_AS(HostMalloc, hipHostMalloc);
  TENON_IMPORT_AS(Malloc, hipMalloc);
  TENON_IMPORT(hipMemcpyAsync);
  TENON_IMPORT(hipMemcpyPeerAsync);
  TENON_IMPORT(hipModuleGetFunction);
  TENON_IMPORT(hipModuleLaunchKernel);
  TENON_IMPORT(hipModuleLoadData);
  TENON_IMPORT(hipModuleUnload);
  TENON_IMPORT(hipRuntimeGetVersion);
  TENON_IMPORT(hipSetDevice);
  TENON_IMPORT(hipStreamCreateWithFlags);
  TENON_IMPORT(hipStreamDestroy);
  TENON_IMPORT(hipStreamSynchronize);
  TENON_IMPORT(hipStreamWaitEvent);
  // NOLINTEND(readability-identifier-naming)
};

constexpr int oldest_hip = 5;
constexpr int newest_hip = 7;

}  // namespace tenon::rocm
