// Arithmetic and comparisons of inputs that no one dtype holds.
#pragma once

#include "ops/elements.hpp"

namespace tenon::ops {

inline bool is_integer(DType dtype) { return dtypes::integer.contains(dtype); }

inline bool are_integer_and_floating(DType a, DType b) {
  return is_integer(std::min(a, b)) && is_floating(std::max(a, b));
}

/// 64-bit integers as the nearest float64 that is still in their range, and what that leaves.
inline std::pair<Tensor, Tensor> high_and_low(const Tensor& whole) {
  const double top = std::nextafter(static_cast<double>(iinfo(whole.dtype()).max), 0);
  const Tensor high = minimum(astype(whole, DType::float64), top);
  return {high, astype(whole - astype(high, whole.dtype()), DType::int64)};
}

/// x1 - x2 in double precision, where one is a 64-bit integer. Its sign is exact, and where the two
/// are close so is its value.
inline Tensor exact_difference(const Tensor& x1, const Tensor& x2) {
  const bool is_first =
      is_integer(x1.dtype()) && (!is_integer(x2.dtype()) || x1.dtype() == DType::int64);
  const auto [high, low] = high_and_low(is_first ? x1 : x2);
  return is_first ? (high - x2) + low : (x1 - high) - low;
}

/// The tensor that a definition for unpromoted inputs may fill.
inline Into target_of(const Context& context) {
  const TenonCall& call = *context.raw();
  return {Tensor::share(call.output_count != 0 ? call.outputs[0] : nullptr)};
}

}  // namespace tenon::ops
