// The conversion of one element, which every backend's copies must reproduce.
#pragma once

#include <limits>
#include <tenon/traits.hpp>

namespace tenon {

/// Converts between the C++ types of two dtypes. Floating to integer truncates and saturates, and
/// NaN gives 0; integer to integer wraps; complex to real keeps the real part; to bool is "not
/// zero"; narrowing rounds once, to nearest even.
template <Element To, Element From>
constexpr To cast(From value) {
  constexpr DType to = dtype_of<To>;
  constexpr DType from = dtype_of<From>;
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (dtypes::complex.contains(from)) {
    if constexpr (dtypes::complex.contains(to)) {
      return To(cast<real_of<To>>(value.real()), cast<real_of<To>>(value.imag()));
    } else if constexpr (to == DType::bool_) {
      return value.real() != 0 || value.imag() != 0;
    } else {
      return cast<To>(value.real());
    }
  } else if constexpr (from == DType::float16 || from == DType::bfloat16) {
    return cast<To>(static_cast<float>(value));
  } else if constexpr (dtypes::complex.contains(to)) {
    return To(cast<real_of<To>>(value), 0);
  } else if constexpr (dtypes::floating.contains(from) && dtypes::integer.contains(to)) {
    using Limits = std::numeric_limits<To>;
    // One past the largest integer is a power of two, which From holds exactly.
    constexpr From past_max = static_cast<From>(To{1} << (Limits::digits - 1)) * 2;
    if (value >= past_max) return Limits::max();
    if (value > static_cast<From>(Limits::min())) return static_cast<To>(value);
    return value < 0 ? Limits::min() : To{0};
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tenon
