// Ops on the sign and the magnitude of single elements.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <concepts>
#include <limits>
#include <type_traits>

#include "kernels/elements.hpp"

namespace tenon::cpu {

/// All four floating types keep a sign bit above a magnitude whose order is that of its bits.
template <class T>
concept SignAndMagnitude = dtypes::floating.contains(dtype_of<T>);

template <SignAndMagnitude T>
BitsOf<T> bits_of(T x) {
  if constexpr (std::floating_point<T>) {
    return std::bit_cast<BitsOf<T>>(x);
  } else {
    return x.bits;
  }
}

template <SignAndMagnitude T>
T from_bits(BitsOf<T> bits) {
  return std::bit_cast<T>(bits);
}

struct Negative {
  template <std::unsigned_integral T>
  T operator()(T x) const {
    return -x;
  }
  template <SignAndMagnitude T>
  T operator()(T x) const {
    return from_bits<T>(bits_of(x) ^ sign_bit<T>);
  }
  template <class T>
  Complex<T> operator()(Complex<T> z) const {
    return {-z.re, -z.im};
  }
};

struct Conjugate {
  template <class T>
  Complex<T> operator()(Complex<T> z) const {
    return {z.re, -z.im};
  }
};

struct Abs {
  /// The lowest integer wraps to itself.
  template <std::signed_integral T>
  BitsOf<T> operator()(T x) const {
    const auto bits = static_cast<BitsOf<T>>(x);
    return x < 0 ? -bits : bits;
  }
  template <SignAndMagnitude T>
  T operator()(T x) const {
    return from_bits<T>(bits_of(x) & ~sign_bit<T>);
  }
};

/// The textbook formula, wherever the larger square cannot leave the normal range.
struct ComplexAbs {
  template <class T>
  T operator()(Complex<T> z) const {
    return std::sqrt(z.re * z.re + z.im * z.im);
  }
  template <class T>
  static bool is_ordinary(Complex<T> z) {
    return is_extreme(std::abs(z.re) + std::abs(z.im)) == 0;
  }
  template <class T>
  static T careful(Complex<T> z) {
    return std::hypot(z.re, z.im);
  }
};

struct Sign {
  template <class T>
  T operator()(T x) const {
    const T sign = static_cast<T>(x > 0 ? 1 : 0) - static_cast<T>(x < T{} ? 1 : 0);
    return is_nan(x) ? x : sign;
  }
};

struct ComplexSign : ComplexAbs {
  template <class T>
  Complex<T> operator()(Complex<T> z) const {
    const T magnitude = ComplexAbs()(z);
    const T divisor = magnitude == 0 ? 1 : magnitude;
    // Adding +0 makes a zero positive, and adding -0 changes nothing.
    const T zero = magnitude == 0 ? T{0} : -T{0};
    return {(z.re / divisor) + zero, (z.im / divisor) + zero};
  }

  /// Scales the larger part to 1, which also gives an infinite number its direction.
  template <class T>
  static Complex<T> careful(Complex<T> z) {
    const T larger = std::max(std::abs(z.re), std::abs(z.im));
    const auto scaled = [&](T part) {
      return std::isinf(part) ? std::copysign(T{1}, part) : part / larger;
    };
    return ComplexSign()(Complex<T>{scaled(z.re), scaled(z.im)});
  }
};

struct CopySign {
  template <SignAndMagnitude T>
  T operator()(T magnitude, T sign) const {
    return from_bits<T>((bits_of(magnitude) & ~sign_bit<T>) | (bits_of(sign) & sign_bit<T>));
  }
};

struct NextAfter {
  template <SignAndMagnitude T>
  T operator()(T x, T goal) const {
    using Signed = std::make_signed_t<BitsOf<T>>;
    const auto magnitude = [](T value) { return static_cast<Signed>(bits_of(Abs()(value))); };
    const BitsOf<T> from = bits_of(x);
    const BitsOf<T> to = bits_of(goal);

    const bool crosses_zero = static_cast<Signed>(from ^ to) < 0;
    const BitsOf<T> step = crosses_zero || magnitude(x) > magnitude(goal) ? -1 : 1;
    BitsOf<T> next = from == to ? to : from + step;
    const BitsOf<T> from_zero = (to & sign_bit<T>) | (magnitude(goal) != 0 ? 1 : 0);
    next = magnitude(x) == 0 ? from_zero : next;
    // Above infinity lies NaN.
    const Signed larger = std::max(magnitude(x), magnitude(goal));
    return from_bits<T>(larger > infinity<T>() ? larger : next);
  }

 private:
  template <class T>
  static constexpr std::make_signed_t<BitsOf<T>> infinity() {
    if constexpr (std::floating_point<T>) {
      return std::bit_cast<BitsOf<T>>(std::numeric_limits<T>::infinity());
    } else {
      return std::same_as<T, float16> ? 0x7C00 : 0x7F80;
    }
  }
};

}  // namespace tenon::cpu
