// What the host hands to the kernels on encoded weights. All their tensors are row-major.
#pragma once

#include "dialect/base.cuh"

namespace tenon::gpu {

struct EncodedRows {
  const uint8* bytes;
  int64 count;
  /// The elements in each.
  int64 length;
};

struct Decoding {
  EncodedRows source;
  void* output;
};

/// With more rows, decoding the weight once for the vendor's product is faster.
constexpr int most_encoded_rows = 4;
/// A thread takes so many neighbours, which share a scale.
constexpr int encoded_run = 8;

struct EncodedProduct {
  EncodedRows weight;
  const float* x;
  const float* bias;
  float* output;
};

}  // namespace tenon::gpu
