// Arithmetic and comparisons of inputs that no one dtype holds.
#pragma once

#include "ops/elements.hpp"

namespace tenon::ops {

inline bool is_integer(DType dtype) { return dtypes::integer.contains(dtype); }

inline bool are_integer_and_floating(DType a, DType b) {
  return is_integer(std::min(a, b)) && is_floating(std::max(a, b));
}

/// x1 - x2 in double precision, where one is a 64-bit integer. Its sign is exact, and where the two
/// are close so is its value.
inline Tensor exact_difference(const Tensor& x1, const Tensor& x2) {
  const bool is_first =
      is_integer(x1.dtype()) && (!is_integer(x2.dtype()) || x1.dtype() == DType::int64);
  const Tensor& whole = is_first ? x1 : x2;
  const Tensor& other = is_first ? x2 : x1;
  // The nearest float64 that is still in the dtype's range, and what that leaves.
  const double top = std::nextafter(static_cast<double>(iinfo(whole.dtype()).max), 0);
  const Tensor high = minimum(astype(whole, DType::float64), top);
  const Tensor low = astype(whole - astype(high, whole.dtype()), DType::int64);
  return is_first ? (high - other) + low : (other - high) - low;
}

/// The tensor that a definition for unpromoted inputs may fill.
inline Into target_of(const Context& context) {
  const TenonCall& call = *context.raw();
  return {Tensor::share(call.output_count != 0 ? call.outputs[0] : nullptr)};
}

}  // namespace tenon::ops
