// Division that rounds down, on single elements. The remainder has the divisor's sign.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/elements.hpp"

namespace tenon::cpu {

/// Each picks one result of a division, and the compiler drops the work for the other.
struct Quotient {
  template <class T>
  static T pick(T quotient, T /*remainder*/) {
    return quotient;
  }
};

struct Remainder {
  template <class T>
  static T pick(T /*quotient*/, T remainder) {
    return remainder;
  }
};

/// Division by zero gives zero twice, and the lowest integer divided by -1 wraps.
template <class Result>
struct IntegerDivision {
  template <std::integral T>
  T operator()(T a, T b) const {
    // Vectors cannot divide integers, but a quotient of floats that hold them with bits to spare
    // has the same whole part.
    using Exact = std::conditional_t<sizeof(T) == 4, double, float>;
    using Divided = std::conditional_t<sizeof(T) == 8, T, Exact>;
    using Whole = std::common_type_t<T, int>;

    const bool negates = std::signed_integral<T> && b == static_cast<T>(-1);
    const Whole divisor = b == 0 || negates ? 1 : b;
    auto quotient = static_cast<Whole>(static_cast<Divided>(a) / static_cast<Divided>(divisor));
    Whole remainder = a - quotient * divisor;
    if constexpr (std::signed_integral<T>) {
      const Whole is_above = (remainder != 0 ? 1 : 0) & ((remainder ^ divisor) < 0 ? 1 : 0);
      remainder += divisor & -is_above;
      quotient = negates ? -static_cast<BitsOf<Whole>>(a) : quotient - is_above;
    }
    return static_cast<T>(Result::template pick<Whole>(b == 0 ? 0 : quotient, remainder));
  }
};

/// The quotient is that of the exact operands, as in Python: 1 // 0.1 is 9, though 1 / 0.1 is 10.
template <class Result>
struct FloatingDivision {
  /// If a / b was rounded up to a whole number, the fused remainder is exact and has the wrong
  /// sign.
  template <std::floating_point T>
  T operator()(T a, T b) const {
    const T quotient = std::floor(a / b);
    const T remainder = std::fma(-quotient, b, a);
    const bool is_above = remainder * std::copysign(T{1}, b) < 0;
    return Result::pick(is_above ? quotient - 1 : quotient,
                        std::copysign(is_above ? remainder + b : remainder, b));
  }

  template <class T>
  static bool is_ordinary(T a, T b) {
    using Limits = std::numeric_limits<T>;
    const int small = std::abs(a) * Limits::epsilon() < std::abs(b) ? 1 : 0;
    return (small & (std::abs(b) < Limits::infinity() ? 1 : 0)) != 0;
  }

  template <class T>
  static T careful(T a, T b) {
    const T truncated = std::fmod(a, b);
    const bool is_above = truncated != 0 && (truncated < 0) != (b < 0);
    const T remainder = std::copysign(is_above ? truncated + b : truncated, b);
    // With an infinity or a zero divisor, the standard asks for the true quotient.
    if (!std::isfinite(a / b) || std::isinf(b)) return Result::pick(a / b, remainder);
    // What the rounded quotient leaves is exact, so the sum is rounded only once.
    const T near = std::floor(a / b);
    return Result::pick(near + FloatingDivision<Quotient>()(std::fma(-near, b, a), b), remainder);
  }
};

}  // namespace tenon::cpu
