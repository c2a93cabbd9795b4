// The steps of arithmetic and rounding. Integers wrap and never trap.
#pragma once

#include "dialect/math.cuh"

namespace tenon::gpu::steps {

/// The type in which arithmetic on T cannot overflow a signed integer.
template <class T>
using Wrapping =
    Conditional<is_integer<T> || is_bool<T>, Conditional<sizeof(T) == 8, uint64, uint32>, T>;

template <class T>
TENON_DEVICE T add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
TENON_DEVICE T subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
TENON_DEVICE T multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

// A GPU's own negation and magnitude may replace a NaN, so these two work on the bits.

template <class T>
TENON_DEVICE T negative(T x) {
  if constexpr (is_floating<T>) {
    return bit_cast<T>(static_cast<BitsOf<T>>(bit_cast<BitsOf<T>>(x) ^ sign_bit<T>));
  } else if constexpr (is_complex<T>) {
    return {negative(x.real()), negative(x.imag())};
  } else {
    return subtract(T{0}, x);
  }
}

template <class T>
TENON_DEVICE T with_sign(T magnitude, T sign) {
  return bit_cast<T>(static_cast<BitsOf<T>>((bit_cast<BitsOf<T>>(magnitude) & ~sign_bit<T>) |
                                            (bit_cast<BitsOf<T>>(sign) & sign_bit<T>)));
}

template <class T>
TENON_DEVICE T sign(T x) {
  if constexpr (is_complex<T>) {
    if (x == T(0)) return T(0);
    const auto larger = larger_part(x);
    if (!is_moderate(larger)) x = isinf(x) && !isnan(x) ? direction(x) : x / larger;
    return x / abs(x);
  } else {
    return x == x ? static_cast<T>((x > 0 ? 1 : 0) - (x < T{0} ? 1 : 0)) : x;
  }
}

/// Of equals, such as the two zeros, it gives the second, and so does `minimum`.
template <class T>
TENON_DEVICE T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}

template <class T>
TENON_DEVICE T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}

/// Magnitudes are in the order of their bits, in all four floating types.
template <class T>
TENON_DEVICE T next_after(T x, T goal) {
  const auto from = cast<Computed<T>>(x);
  const auto to = cast<Computed<T>>(goal);
  if (isnan(from)) return x;
  if (isnan(to) || from == to) return goal;
  if (from == 0) return with_sign(bit_cast<T>(BitsOf<T>{1}), goal);
  const auto bits = bit_cast<BitsOf<T>>(x);
  return bit_cast<T>(static_cast<BitsOf<T>>((from < to) == (from > 0) ? bits + 1 : bits - 1));
}

template <class T>
struct Division {
  T quotient;
  T remainder;
};

/// Division by zero gives zero twice, and the lowest integer divided by -1 wraps.
template <class T>
TENON_DEVICE Division<T> divide_integers(T a, T b) {
  if (b == 0) return {0, 0};
  if (is_signed<T> && b == static_cast<T>(-1)) return {negative(a), 0};
  const auto quotient = static_cast<T>(a / b);
  const auto rest = static_cast<T>(a - quotient * b);
  if (rest == 0 || (rest > 0) == (b > 0)) return {quotient, rest};
  return {static_cast<T>(quotient - 1), static_cast<T>(rest + b)};
}

/// Exact if the quotient has a fraction: where a / b was rounded up to a whole number, the fused
/// remainder has the wrong sign.
template <class T>
TENON_DEVICE Division<T> divide_floats(T a, T b) {
  const T quotient = floor(a / b);
  const T rest = fma(-quotient, b, a);
  const bool is_above = rest != 0 && (rest < 0) != (b < 0);
  return {is_above ? quotient - 1 : quotient, copysign(is_above ? rest + b : rest, b)};
}

/// From here on, every number is whole.
template <class T>
constexpr T all_whole = static_cast<T>(is_same<T, float> ? 0x1p23 : 0x1p52);

/// The quotient is that of the exact operands, as in Python: 1 // 0.1 is 9, though 1 / 0.1 is 10.
template <class T>
TENON_DEVICE T floor_divide(T a, T b) {
  if constexpr (is_integer<T>) {
    return divide_integers(a, b).quotient;
  } else {
    const T nearest = a / b;
    if (!isfinite(nearest) || isinf(b)) return nearest;
    if (abs(nearest) < all_whole<T>) return divide_floats(a, b).quotient;
    return nearest + divide_floats(fma(-nearest, b, a), b).quotient;
  }
}

template <class T>
TENON_DEVICE T floor_remainder(T a, T b) {
  if constexpr (is_integer<T>) {
    return divide_integers(a, b).remainder;
  } else {
    if (abs(a / b) < all_whole<T> && isfinite(b)) return divide_floats(a, b).remainder;
    const T rest = fmod(a, b);
    return copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
  }
}

/// A negative power is truncated: it is 0 unless the base is 1 or -1.
template <class T>
TENON_DEVICE T integer_power(T base, T exponent) {
  if (is_signed<T> && exponent < T{0} && abs(base) != 1) return 0;
  T power = 1;
  for (auto bits = static_cast<BitsOf<T>>(exponent); bits != 0;
       bits /= 2, base = multiply(base, base)) {
    if (bits % 2 != 0) power = multiply(power, base);
  }
  return power;
}

}  // namespace tenon::gpu::steps
