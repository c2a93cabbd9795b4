// What the host hands to the kernels that turn each row of contiguous tensors into another.
#pragma once

#include "dialect/base.cuh"

namespace tenon::gpu {

/// In a block, unless a team is larger.
constexpr int row_threads = 256;
constexpr int largest_row_team = 512;

struct RowJob {
  /// It may be the same address as x.
  void* output;
  const void* x;
  int64 count;
  int64 length;
  /// The threads that share a row: a power of two.
  int64 team;
  /// An element for each column, or null.
  const void* weight;
  const void* bias;
  double eps;
  /// For a gradient: that of the result, and where the terms of the weight's go, or null.
  const void* grad;
  void* weight_terms;
};

}  // namespace tenon::gpu
