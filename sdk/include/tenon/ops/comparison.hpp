// Comparison within a tolerance.
#pragma once

#include <optional>
#include <tenon/ops/reductions.hpp>

namespace tenon {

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
