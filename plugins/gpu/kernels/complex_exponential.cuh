// Complex exponentials, logarithms and powers. complex64 uses them too, and is rounded once.
#pragma once

#include "kernels/pairs.cuh"

namespace tenon::gpu::steps {

constexpr double ln_2 = 0x1.62e42fefa39efp-1;
constexpr double half_pi = 0x1.921fb54442d18p+0;
/// The exponential of up to this is finite.
constexpr double exp_limit = 709;

/// How a step calls these functions. Inlined in an unrolled loop, they take seconds to compile.
template <auto function, class... Types>
TENON_OUT_OF_LINE complex128 in_double(Types... z) {
  return function(cast<complex128>(z)...);
}

/// factor * e^x * share, which can be finite where e^x is not.
TENON_DEVICE double times_exp(double factor, double x, double share = 1) {
  constexpr double exp_of_limit = 0x1.d422d2be5dc9bp+1022;
  if (x > exp_limit) x -= exp_limit, factor *= exp_of_limit;
  if (x > exp_limit) x -= exp_limit, factor *= exp_of_limit;
  return factor * share * exp(x);
}

TENON_DEVICE complex128 complex_exp(complex128 z) {
  const double x = z.real();
  const double y = z.imag();
  if (y == 0) return {exp(x), y};
  if (isinf(x) && !isfinite(y)) return x > 0 ? complex128(x, y - y) : complex128(0, copysign(0, y));
  return {times_exp(cos(y), x), times_exp(sin(y), x)};
}

TENON_DEVICE complex128 complex_expm1(complex128 z) {
  const double x = z.real();
  const double y = z.imag();
  const complex128 power = complex_exp(z);
  if (!(abs(x) <= 1)) return {power.real() - 1, power.imag()};
  // cos y - 1, in a form that does not cancel.
  const Pair fall = cos(y) < 0.5 ? Pair(cos(y)) - 1 : squared(sin(y / 2)) * -2;
  return {(Pair(expm1(x)) * cos(y) + fall).high, power.imag()};
}

/// With w = e^-|x|, m = 1 - w and c = cos(y / 2), the denominator is m^2 + 4wc^2, which does not
/// cancel near the poles.
TENON_DEVICE complex128 complex_sigmoid(complex128 z) {
  const double x = z.real();
  const double y = isinf(x) && !isfinite(z.imag()) ? 0 : z.imag();
  const Pair w = abs(x) < 0.5 ? Pair(expm1(-abs(x))) + 1 : Pair(exp(-abs(x)));
  const Pair m = 1 - w;
  const Pair wcc = w * squared(cos(y / 2)) * 2;
  const Pair norm = m * m + wcc * 2;
  return {((x < 0 ? wcc - w * m : wcc + m) / norm).high,
          copysign((w * sin(y) / norm).high, sin(y))};
}

/// log |z|, which keeps its precision near the unit circle.
TENON_DEVICE double log_abs(complex128 z) {
  const double larger = larger_part(z);
  if (larger >= 0.25 && larger <= 4) {
    const double smaller = abs(z.real()) == larger ? z.imag() : z.real();
    return log_one_plus(squared(larger) - 1 + squared(smaller)) / 2;
  }
  // The magnitude itself could overflow, or be subnormal.
  const int exponent = is_moderate(larger) ? 0 : (larger > 1 ? -64 : 64);
  return fma(-exponent * 1.0, ln_2, log(abs(scaled(z, exponent))));
}

TENON_DEVICE complex128 complex_log(complex128 z) {
  return {log_abs(z), atan2(z.imag(), z.real())};
}

TENON_DEVICE complex128 complex_log2(complex128 z) { return complex_log(z) * 0x1.71547652b82fep+0; }
TENON_DEVICE complex128 complex_log10(complex128 z) {
  return complex_log(z) * 0x1.bcb7b1526e50ep-2;
}

/// |1 + z|^2 is 1 + (2x + x^2 + y^2), which is the more precise form unless it is small.
TENON_DEVICE complex128 complex_log1p(complex128 z) {
  const double x = z.real();
  const double y = z.imag();
  const complex128 sum(x + 1, y);
  const double larger = larger_part(sum);
  if (!(larger >= 0.25 && larger <= 4)) return complex_log(sum);
  return {log_one_plus(squared(x) + 2 * x + squared(y)) / 2, atan2(y, x + 1)};
}

/// Half of an even exponent that brings z into the moderate range.
TENON_DEVICE int root_exponent(complex128 z) {
  const double larger = larger_part(z);
  return is_moderate(larger) || !isfinite(z) ? 0 : ilogb(larger) / 2;
}

/// The larger part is the root of (|z| + |x|) / 2, and the product of both is y / 2.
TENON_DEVICE complex128 complex_sqrt(complex128 z) {
  const double x = z.real();
  const double y = z.imag();
  if (isinf(y)) return {abs(y), y};
  if (z == 0.0) return {0, y};
  const int exponent = root_exponent(z);
  const complex128 near_one = scaled(z, -2 * exponent);
  const double larger = ldexp(sqrt((abs(near_one) + abs(near_one.real())) / 2), exponent);
  const double smaller = abs(y) / (2 * larger);
  return x < 0 ? complex128(smaller, copysign(larger, y))
               : complex128(larger, copysign(smaller, y));
}

/// The root of the conjugate, over |z|.
TENON_DEVICE complex128 complex_rsqrt(complex128 z) {
  if (z == 0.0 || isinf(z)) return {1 / abs(z), copysign(0, -z.imag())};
  const int exponent = root_exponent(z);
  const complex128 near_one = scaled(z, -2 * exponent);
  const Pair magnitude = root_of(squared(near_one.real()) + squared(near_one.imag()));
  const Pair span = root_of((magnitude + abs(near_one.real())) * 2);
  const double larger = (span / (magnitude * 2)).high;
  const double smaller = abs(near_one.imag()) / (span * magnitude).high;
  const bool is_left = z.real() < 0;
  return scaled(
      complex128(is_left ? smaller : larger, copysign(is_left ? larger : smaller, -z.imag())),
      -exponent);
}

/// z^n by products in two words, so that a result which a double holds is exact.
TENON_DEVICE complex128 whole_power(complex128 z, int n) {
  Pair re = 1;
  Pair im = 0;
  for (int bit = 64; bit != 0; bit /= 2) {
    if (bit > n) continue;
    const Pair twice = re * im * 2;
    re = (re - im) * (re + im);
    im = twice;
    if ((n & bit) == 0) continue;
    const Pair next = re * z.real() - im * z.imag();
    im = re * z.imag() + im * z.real();
    re = next;
  }
  return {re.high, im.high};
}

/// The direction of an infinite number, or any other without its NaNs.
TENON_DEVICE complex128 tamed(complex128 z) {
  if (isinf(z)) return direction(z);
  return {isnan(z.real()) ? 0 : z.real(), isnan(z.imag()) ? 0 : z.imag()};
}

/// a * b as in C, where a product with an infinite factor is infinite even if its terms are NaN.
TENON_DEVICE complex128 product_of_infinities(complex128 a, complex128 b) {
  const complex128 product = a * b;
  if (!isnan(product.real()) || !isnan(product.imag()) || !(isinf(a) || isinf(b))) return product;
  return tamed(a) * tamed(b) * infinity<double>();
}

TENON_DEVICE complex128 complex_power(complex128 z, complex128 w) {
  const double n = w.real();
  if (w == 0.0) return 1;
  if (w == 1.0) return z;
  if (w == 0.5) return complex_sqrt(z);
  if (w == -0.5) return complex_rsqrt(z);
  if (z == 0.0 && n > 0) return 0;
  if (w.imag() == 0 && n == rint(n) && abs(n) <= 64) {
    const complex128 product = abs(n) == 2 ? z * z : whole_power(z, static_cast<int>(abs(n)));
    if (isfinite(product)) return n > 0 ? product : complex128(1) / product;
  }
  return complex_exp(product_of_infinities(w, complex_log(z)));
}

}  // namespace tenon::gpu::steps
