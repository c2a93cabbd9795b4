// Scaled: a partial product that cannot overflow or underflow where the whole does not.
#pragma once

#include "dialect/numbers.cuh"

namespace tenon::gpu {

/// A double or a complex128 near 1, times a power of two.
template <class T>
struct Scaled {
  T fraction;
  int64 exponent;

  Scaled() = default;
  TENON_DEVICE explicit Scaled(T x, int64 power = 0) {
    // The reciprocals of the largest powers are not normal numbers.
    const int own = exponent_of(x);
    const int shift = own < 1022 ? own : 1022;
    fraction = x * two_to(-shift);
    exponent = power + shift;
  }

  TENON_DEVICE explicit operator T() const {
    const int64 capped = exponent > 2046 ? 2046 : exponent;
    const int power = static_cast<int>(capped < -2044 ? -2044 : capped);
    return fraction * two_to(power / 2) * two_to(power - power / 2);
  }

  friend TENON_DEVICE Scaled operator*(Scaled a, Scaled b) {
    return Scaled(a.fraction * b.fraction, a.exponent + b.exponent);
  }

 private:
  static TENON_DEVICE double two_to(int power) {
    return bit_cast<double>(static_cast<uint64>(power + 1023) << 52);
  }
  static TENON_DEVICE int exponent_of(double x) {
    return static_cast<int>(bit_cast<uint64>(x) >> 52 & 2047) - 1023;
  }
  static TENON_DEVICE int exponent_of(complex128 z) {
    const int real = exponent_of(z.real());
    const int imag = exponent_of(z.imag());
    return real < imag ? imag : real;
  }
};

/// The type of T's kind that has 64-bit parts, and wraps if it is an integer.
template <class T>
using Wide = Conditional<is_complex<T>, complex128, Conditional<is_floating<T>, double, uint64>>;

/// What holds a product of some of the terms.
template <class T>
using PartialProduct = Conditional<is_integer<Wide<T>>, uint64, Scaled<Wide<T>>>;

}  // namespace tenon::gpu
