// The description of a matrix product, for any kernel of the plugin that needs one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tenon/dtype.hpp>
#include <tenon/value.hpp>

#include "copy/moves.hpp"

namespace tenon::cpu {

class Epilogue;

/// One side of a product, as lines along the inner axis: the rows of the left matrix, or the
/// columns of the right one. Strides are in bytes, and may be negative or zero.
struct Factor {
  const std::byte* data;
  DType dtype;
  std::int64_t line_stride;
  std::int64_t depth_stride;
  bool conjugate = false;
};

/// result = alpha * left @ right + beta * addend. The result may lie exactly on the addend, and
/// overlaps nothing else.
struct Product {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;  ///< The length of the inner axis.
  /// What the operands are promoted to. It decides the precision of the sums.
  DType dtype;
  Factor left;
  Factor right;
  Block<std::byte> result;
  DType result_dtype = dtype;
  Block<const std::byte> addend{};  ///< There is none if its data is null.
  DType addend_dtype = dtype;
  Scalar alpha = 1;
  Scalar beta = 1;
  /// There is one row, and each column has a left line of its own: a row of dot products.
  bool paired = false;
  /// The right factor is a constant that is worth keeping in panels. The terms are then added in
  /// the order that suits those, whether or not there was memory for `kept_panels`.
  bool prefers_panels = false;
  const std::byte* kept_panels = nullptr;  ///< See constants.hpp.
  const Epilogue* epilogue = nullptr;      ///< For each finished block of the result.
};

/// The bytes from each operand of one product to that of another with the same layout.
struct Offsets {
  std::int64_t left;
  std::int64_t right;
  std::int64_t result;
  std::int64_t addend;

  friend Offsets operator+(const Offsets& a, const Offsets& b) {
    return {a.left + b.left, a.right + b.right, a.result + b.result, a.addend + b.addend};
  }
  friend Offsets operator*(const Offsets& a, std::int64_t times) {
    return {a.left * times, a.right * times, a.result * times, a.addend * times};
  }
  friend bool operator==(const Offsets&, const Offsets&) = default;
};

/// Products that are evenly spaced.
struct BatchAxis {
  std::int64_t count;
  Offsets stride;
};

/// The dtype in which the sums of a product are kept. Integers wrap alike at any width and sign.
/// Bools are counted in floats, which stop growing where an integer would wrap to false.
constexpr DType working_dtype(DType dtype) {
  if (dtypes::integer.contains(dtype)) return size_of(dtype) == 8 ? DType::uint64 : DType::uint32;
  return size_of(dtype) < 4 ? DType::float32 : dtype;
}

constexpr std::int64_t bytes_of(DType dtype) { return static_cast<std::int64_t>(size_of(dtype)); }

}  // namespace tenon::cpu
