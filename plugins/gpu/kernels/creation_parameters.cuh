// What the host hands to the kernels that make a contiguous tensor from nothing.
#pragma once

#include "dialect/base.cuh"

namespace tenon::gpu {

/// Element `i` is start + i * step, computed in Number: uint64, which wraps, or double.
template <class Number>
struct Arange {
  void* output;
  int64 count;
  Number start;
  Number step;
};

struct RandomBits {
  void* output;
  /// Of 32-bit words.
  int64 count;
  uint64 seed;
  uint64 draw;
};

}  // namespace tenon::gpu
