// The functions of float and double, each under one name, and complex division and magnitudes.
#pragma once

#include "dialect/numbers.cuh"

// The vendors' compilers have the C library's functions for the device.
#if defined(TENON_CUDA) || defined(TENON_HIP)
#define TENON_LIBM(name) ::name
#else
#define TENON_LIBM(name) __builtin_##name
#endif
#define TENON_UNARY(name)                                             \
  TENON_DEVICE float name(float x) { return TENON_LIBM(name##f)(x); } \
  TENON_DEVICE double name(double x) { return TENON_LIBM(name)(x); }
// As in C++, two floats give a float, and any other numbers a double.
#define TENON_BINARY(name)                                                        \
  TENON_DEVICE float name(float x, float y) { return TENON_LIBM(name##f)(x, y); } \
  template <class X, class Y>                                                     \
  TENON_DEVICE double name(X x, Y y) {                                            \
    return TENON_LIBM(name)(static_cast<double>(x), static_cast<double>(y));      \
  }

namespace tenon {

// clang-format off
TENON_UNARY(exp)   TENON_UNARY(exp2)  TENON_UNARY(expm1)
TENON_UNARY(log)   TENON_UNARY(log10) TENON_UNARY(log1p)
TENON_UNARY(cbrt)  TENON_UNARY(fabs)
TENON_UNARY(sin)   TENON_UNARY(cos)   TENON_UNARY(tan)
TENON_UNARY(asin)  TENON_UNARY(acos)  TENON_UNARY(atan)
TENON_UNARY(sinh)  TENON_UNARY(cosh)  TENON_UNARY(tanh)
TENON_UNARY(asinh) TENON_UNARY(acosh) TENON_UNARY(atanh)
TENON_UNARY(erf)   TENON_UNARY(erfc)  TENON_UNARY(lgamma) TENON_UNARY(tgamma)
TENON_UNARY(floor) TENON_UNARY(ceil)  TENON_UNARY(trunc)  TENON_UNARY(rint)
TENON_BINARY(pow)  TENON_BINARY(atan2) TENON_BINARY(fmod)
TENON_BINARY(fmin) TENON_BINARY(fmax)  TENON_BINARY(copysign)

TENON_DEVICE double sqrt(double x) { return TENON_LIBM(sqrt)(x); }
// clang-format on
#if defined(TENON_HIP) && HIP_VERSION_MAJOR < 6
// Its sqrtf is the bare instruction, which is not correctly rounded and flushes subnormals.
TENON_DEVICE float sqrt(float x) { return static_cast<float>(sqrt(double{x})); }
#else
TENON_DEVICE float sqrt(float x) { return TENON_LIBM(sqrtf)(x); }
#endif

/// x * y + z, rounded once.
TENON_DEVICE float fma(float x, float y, float z) { return TENON_LIBM(fmaf)(x, y, z); }
TENON_DEVICE double fma(double x, double y, double z) { return TENON_LIBM(fma)(x, y, z); }
TENON_DEVICE float ldexp(float x, int n) { return TENON_LIBM(ldexpf)(x, n); }
TENON_DEVICE double ldexp(double x, int n) { return TENON_LIBM(ldexp)(x, n); }
TENON_DEVICE int ilogb(float x) { return TENON_LIBM(ilogbf)(x); }
TENON_DEVICE int ilogb(double x) { return TENON_LIBM(ilogb)(x); }

TENON_DEVICE float log2(float x) { return TENON_LIBM(log2f)(x); }
/// Exact for a power of two, which CUDA's own is not.
TENON_DEVICE double log2(double x) {
  const double near = TENON_LIBM(log2)(x);
  return fabs(near) < 1100 && ldexp(1.0, static_cast<int>(rint(near))) == x ? rint(near) : near;
}

namespace gpu {

/// Of a floating type.
template <class T>
constexpr BitsOf<T> sign_bit = BitsOf<T>{1} << (8 * sizeof(T) - 1);

template <class T>
TENON_DEVICE T infinity() {
  return static_cast<T>(bit_cast<float>(0x7F800000U));
}

/// Numbers from the inverse of this up to it can be multiplied without leaving the normal range,
/// and with digits to spare.
template <class T>
constexpr T moderate = static_cast<T>(is_same<T, float> ? 0x1p40 : 0x1p400);

template <class T>
TENON_DEVICE bool is_moderate(T magnitude) {
  return magnitude >= 1 / moderate<T> && magnitude <= moderate<T>;
}

}  // namespace gpu

TENON_DEVICE float abs(float x) { return fabs(x); }
TENON_DEVICE double abs(double x) { return fabs(x); }
TENON_DEVICE bool isnan(float x) { return x != x; }
TENON_DEVICE bool isnan(double x) { return x != x; }
TENON_DEVICE bool isinf(float x) { return abs(x) == gpu::infinity<float>(); }
TENON_DEVICE bool isinf(double x) { return abs(x) == gpu::infinity<double>(); }
TENON_DEVICE bool isfinite(float x) { return abs(x) < gpu::infinity<float>(); }
TENON_DEVICE bool isfinite(double x) { return abs(x) < gpu::infinity<double>(); }
TENON_DEVICE bool signbit(float x) { return gpu::bit_cast<int32>(x) < 0; }
TENON_DEVICE bool signbit(double x) { return gpu::bit_cast<int64>(x) < 0; }

/// The lowest integer wraps to itself.
template <class T>
TENON_DEVICE T abs(T x) {
  static_assert(gpu::is_integer<T>);
  return gpu::is_signed<T> && x <= 0 ? static_cast<T>(0 - static_cast<gpu::BitsOf<T>>(x)) : x;
}

/// Within 1.3 ULP, where CUDA's own allows 3.
template <class T>
TENON_DEVICE T hypot(T x, T y) {
  constexpr T step = static_cast<T>(gpu::is_same<T, float> ? 0x1p90 : 0x1p600);
  const T larger = fmax(abs(x), abs(y));
  T scale = 1;
  T inverse = 1;
  if (larger > gpu::moderate<T>) scale = 1 / step, inverse = step;
  if (larger < 1 / gpu::moderate<T>) scale = step, inverse = 1 / step;
  if (isinf(x) || isinf(y)) return gpu::infinity<T>();
  x *= scale;
  y *= scale;
  return sqrt(fma(x, x, y * y)) * inverse;
}

template <class T>
TENON_DEVICE T abs(complex<T> z) {
  return hypot(z.real(), z.imag());
}

template <class T>
TENON_DEVICE complex<T> conj(complex<T> z) {
  return {z.real(), -z.imag()};
}

template <class T>
TENON_DEVICE bool isnan(complex<T> z) {
  return isnan(z.real()) || isnan(z.imag());
}

template <class T>
TENON_DEVICE bool isinf(complex<T> z) {
  return isinf(z.real()) || isinf(z.imag());
}

template <class T>
TENON_DEVICE bool isfinite(complex<T> z) {
  return isfinite(z.real()) && isfinite(z.imag());
}

namespace gpu {

template <class T>
TENON_DEVICE T larger_part(complex<T> z) {
  return fmax(abs(z.real()), abs(z.imag()));
}

/// The direction of an infinite number, with parts of magnitude 0 or 1.
template <class T>
TENON_DEVICE complex<T> direction(complex<T> z) {
  return {copysign(static_cast<T>(isinf(z.real())), z.real()),
          copysign(static_cast<T>(isinf(z.imag())), z.imag())};
}

template <class T>
TENON_DEVICE complex<T> scaled(complex<T> z, int exponent) {
  return {ldexp(z.real(), exponent), ldexp(z.imag(), exponent)};
}

template <class T>
TENON_DEVICE complex<T> textbook_quotient(complex<T> a, complex<T> b) {
  return a * conj(b) / (b.real() * b.real() + b.imag() * b.imag());
}

}  // namespace gpu

/// It does not overflow or underflow early, and has C's special values.
template <class T>
TENON_DEVICE complex<T> operator/(complex<T> a, complex<T> b) {
  const T above = gpu::larger_part(a);
  const T below = gpu::larger_part(b);
  if (gpu::is_moderate(below) && (gpu::is_moderate(above) || above == 0)) {
    return gpu::textbook_quotient(a, b);
  }
  if (b == T{0}) return a * copysign(gpu::infinity<T>(), b.real());
  if (isinf(a) && isfinite(b)) return gpu::direction(a) * conj(b) * gpu::infinity<T>();
  if (!isfinite(a)) return gpu::textbook_quotient(a, b);
  if (isinf(b)) return a * T{0.5} * conj(gpu::direction(b)) * T{0};
  if (isnan(b)) return gpu::textbook_quotient(a, b);
  const int up = above == 0 ? 0 : ilogb(above);
  const int down = ilogb(below);
  return gpu::scaled(gpu::textbook_quotient(gpu::scaled(a, -up), gpu::scaled(b, -down)), up - down);
}

}  // namespace tenon

#undef TENON_BINARY
#undef TENON_UNARY
#undef TENON_LIBM
