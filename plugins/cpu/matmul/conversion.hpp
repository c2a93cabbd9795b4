// Copies cache-sized matrices between any two layouts and dtypes.
#pragma once

#include "copy/moves.hpp"

namespace tenon::cpu {

/// Whether a cast between the two leaves the bits as they are.
constexpr bool same_bits(DType a, DType b) {
  return a == b ||
         (dtypes::integer.contains(a) && dtypes::integer.contains(b) && size_of(a) == size_of(b));
}

/// The part of a matrix from one element on.
template <class Byte>
Block<Byte> from_corner(Block<Byte> block, std::int64_t row, std::int64_t column) {
  block.data += (row * block.row_stride) + (column * block.column_stride);
  return block;
}

/// Casts elements of `from` to `to`, with the rounding that they get on the way if `promoted` is a
/// 16-bit floating dtype.
struct Conversion {
  Target target;
  DType to;
  DType from;
  DType promoted;

  void operator()(Block<std::byte> result, Block<const std::byte> source, std::int64_t rows,
                  std::int64_t columns) const;
};

}  // namespace tenon::cpu
