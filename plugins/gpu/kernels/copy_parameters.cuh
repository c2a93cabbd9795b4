// What the host gives the kernel in copies.cuh.
#pragma once

#include "kernels/strides.cuh"

namespace tenon::gpu {

struct SmallCast {
  void* target;
  const void* source;
  int32 target_dtype;
  int32 source_dtype;
  int32 count;
  Strides<2, int32> strides;
};

}  // namespace tenon::gpu
