// Comparisons, which give bools, and choosing by them.
#pragma once

#include <optional>
#include <tenon/call.hpp>
#include <tenon/ops/reductions.hpp>

namespace tenon {

/// x1 == x2.
inline Tensor equal(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"equal">(into, x1, x2);
}

/// x1 != x2.
inline Tensor not_equal(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"not_equal">(into, x1, x2);
}

/// x1 < x2.
inline Tensor less(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"less">(into, x1, x2);
}

/// x1 <= x2.
inline Tensor less_equal(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"less_equal">(into, x1, x2);
}

/// x1 > x2.
inline Tensor greater(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"greater">(into, x1, x2);
}

/// x1 >= x2.
inline Tensor greater_equal(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"greater_equal">(into, x1, x2);
}

/// Whether x is neither infinite nor NaN.
inline Tensor isfinite(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"isfinite">(into, x);
}

/// Whether x, or a part of it, is infinite.
inline Tensor isinf(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"isinf">(into, x);
}

/// Whether x, or a part of it, is NaN.
inline Tensor isnan(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"isnan">(into, x);
}

/// Whether the sign is negative, also that of a zero or a NaN.
inline Tensor signbit(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"signbit">(into, x);
}

/// x1 where the bool `condition` is true, and x2 elsewhere.
inline Tensor where(const Tensor& condition, const Operand& x1, const Operand& x2,
                    const Into& into = {}) {
  return detail::elementwise<"where">(into, condition, x1, x2);
}

/// `x1` is close to `x2` if they are equal, or finite with |x1 - x2| <= atol + rtol * |x2|.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

/// What a short computation in `dtype` is expected to keep. Integers and bools must be equal.
constexpr Tolerance default_tolerance(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::bfloat16: return {.rtol = 1.6e-2, .atol = 1e-5};
    case DType::float16: return {.rtol = 1e-3, .atol = 1e-5};
    case DType::float32: return {.rtol = 1.3e-6, .atol = 1e-5};
    case DType::float64: return {.rtol = 1e-7, .atol = 1e-7};
    default: return {};
  }
}

/// A tolerance that is left out is the default of the less precise input.
struct CloseOptions {
  std::optional<double> rtol{};
  std::optional<double> atol{};
  /// Whether NaN is close to NaN.
  bool equal_nan = false;
};

/// Which elements are close, as bools.
inline Tensor isclose(const Tensor& x1, const Tensor& x2, const CloseOptions& options = {}) {
  using detail::box;
  const Tolerance first = default_tolerance(x1.dtype());
  const Tolerance second = default_tolerance(x2.dtype());
  const Tolerance looser = first.rtol > second.rtol ? first : second;
  return detail::invoke<"isclose">({box(x1), box(x2)},
                                   {{"rtol", box(options.rtol.value_or(looser.rtol))},
                                    {"atol", box(options.atol.value_or(looser.atol))},
                                    {"equal_nan", box(options.equal_nan)}});
}

/// Whether all elements are close.
inline bool allclose(const Tensor& x1, const Tensor& x2, const CloseOptions& options = {}) {
  return all(isclose(x1, x2, options)).item<bool>();
}

}  // namespace tenon
