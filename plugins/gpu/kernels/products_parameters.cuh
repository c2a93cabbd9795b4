// What the host tells the kernels that multiply matrices.
#pragma once

#include "kernels/strides.cuh"
#include "kernels/tile_sizes.cuh"

namespace tenon::gpu {

/// A number, ready for sums of any type.
struct Coefficient {
  double real;
  double imag;
  uint64 whole;
};

/// result = alpha * left @ right + beta * addend, for a batch of matrices. Strides are in bytes.
struct Product {
  /// The operands in each list of strides.
  enum Operand : int32 { of_left, of_right, of_result, of_addend };

  const char* left;
  const char* right;
  char* result;
  /// May be null, or lie on the result.
  const char* addend;
  Coefficient alpha;
  Coefficient beta;
  int32 conjugate_left;
  int32 conjugate_right;

  /// The inner axis, and the factors' strides along it.
  int64 depth;
  int64 left_step;
  int64 right_step;

  /// A product with few elements is cut along the inner axis, to occupy the device. With several
  /// parts, kernels leave each element's sums side by side in `partial_sums`.
  Divisor<int64> parts;
  int64 part_depth;
  void* partial_sums;
};

struct TiledProduct {
  Product product;
  int64 rows;
  int64 columns;
  Offsets<4, int64> row_strides;
  Offsets<4, int64> column_strides;
  Divisor<int64> row_tiles;
  Divisor<int64> column_tiles;
  /// Of all matrices and parts.
  int64 tile_count;
  Strides<4, int64> batch;
};

struct DotProducts {
  Product product;
  /// The elements of the result.
  Divisor<int64> count;
  /// 2^group_bits neighbouring threads, at most a block, share each sum.
  int32 group_bits;
  Strides<4, int64> elements;
};

}  // namespace tenon::gpu
