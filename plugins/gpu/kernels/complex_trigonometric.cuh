// Complex circular and hyperbolic functions, and their inverses. complex64 uses them too.
#pragma once

#include "kernels/complex_exponential.cuh"

namespace tenon::gpu::steps {

/// An odd circular function and its hyperbolic twin are each other with the parts swapped, both of
/// the argument and of the result. Unlike a product with i, that keeps every special value.
TENON_DEVICE complex128 swapped(complex128 z) { return {z.imag(), z.real()}; }

/// The parts are a sinh x and b cosh x.
TENON_DEVICE complex128 times_hyperbolic(double a, double b, double x) {
  if (abs(x) <= exp_limit) return {a * sinh(x), b * cosh(x)};
  return {times_exp(x < 0 ? -a : a, abs(x), 0.5), times_exp(b, abs(x), 0.5)};
}

TENON_DEVICE complex128 complex_sinh(complex128 z) {
  const double x = z.real();
  const double y = z.imag();
  if (y == 0) return {sinh(x), y};
  if (!isfinite(y) && (x == 0 || isinf(x))) return {x, y - y};
  return times_hyperbolic(cos(y), sin(y), x);
}

TENON_DEVICE complex128 complex_cosh(complex128 z) {
  const double x = z.real();
  const double y = z.imag();
  if (y == 0) return {cosh(x), signbit(x) ? -y : y};
  if (!isfinite(y) && x == 0) return {y - y, 0};
  if (!isfinite(y) && isinf(x)) return {abs(x), y - y};
  return swapped(times_hyperbolic(sin(y), cos(y), x));
}

/// With m = e^2|x| - 1 and t = tan y it is (m(m + 2)(1 + t^2) + 4it(m + 1)) / ((m + 2)^2 + (mt)^2),
/// in which nothing cancels.
TENON_DEVICE complex128 complex_tanh(complex128 z) {
  const double x = z.real();
  const double y = z.imag();
  if (isinf(x)) return {copysign(1, x), copysign(0, y)};
  if (y == 0) return {tanh(x), y};
  const double t = tan(y);
  if (x == 0) return {x, t};
  if (abs(x) > 20 && isfinite(y))
    return {copysign(1, x), 4 * t / fma(t, t, 1.0) * exp(-2 * abs(x))};
  const Pair m = expm1(2 * abs(x));
  const Pair norm = squared(m + 2) + squared(m * t);
  return {copysign((m * (m + 2) * (squared(t) + 1) / norm).high, x),
          copysign(((m + 1) * 4 / norm * t).high, t)};
}

TENON_DEVICE complex128 complex_sin(complex128 z) { return swapped(complex_sinh(swapped(z))); }
TENON_DEVICE complex128 complex_cos(complex128 z) { return complex_cosh({-z.imag(), z.real()}); }
TENON_DEVICE complex128 complex_tan(complex128 z) { return swapped(complex_tanh(swapped(z))); }

/// What the inverse sine and cosine share, after Hull, Fairgrieve and Tang. With a the mean
/// distance of z from 1 and -1, the real part of asin z has the sine x / a, and its imaginary part
/// the hyperbolic cosine a.
struct Ellipse {
  /// The root of a^2 - x^2.
  double adjacent;
  /// acosh a.
  double height;
};

TENON_DEVICE Ellipse ellipse_through(complex128 z) {
  const double x = abs(z.real());
  const double y = abs(z.imag());
  if (larger_part(z) > 0x1p40) return {y, log_abs(z) + ln_2};
  if (x == 0 && isnan(y)) return {1, y};
  const Pair far = exact_sum(x, 1);
  const Pair near = x < 1 ? exact_sum(1, -x) : exact_sum(x, -1);
  if (y < 0x1p-200) {
    // Only the first order in y counts, and its square could underflow.
    if (x == 1) return {sqrt(y), sqrt(y)};
    const double root = root_of(near * far).high;
    return x < 1 ? Ellipse{root, y / root} : Ellipse{x / root * y, log_one_plus(near + root)};
  }
  // All is written in a - max(x, 1), so that nothing cancels.
  const Pair yy = squared(y);
  const Pair excess =
      (yy / (root_of(far * far + yy) + far) + yy / (root_of(near * near + yy) + near)) * 0.5;
  const Pair lesser = excess * (excess + 2 * fmax(x, 1.0));
  const Pair greater = lesser + near * far;
  if (x < 1) return {root_of(greater).high, log_one_plus(excess + root_of(lesser))};
  return {root_of(lesser).high, log_one_plus(excess + near + root_of(greater))};
}

TENON_DEVICE complex128 complex_asin(complex128 z) {
  const Ellipse e = ellipse_through(z);
  return {atan2(z.real(), e.adjacent), copysign(e.height, z.imag())};
}

TENON_DEVICE complex128 complex_acos(complex128 z) {
  const Ellipse e = ellipse_through(z);
  return {atan2(e.adjacent, z.real()), copysign(e.height, -z.imag())};
}

TENON_DEVICE complex128 complex_acosh(complex128 z) {
  const Ellipse e = ellipse_through(z);
  return {e.height, copysign(atan2(e.adjacent, z.real()), z.imag())};
}

/// Half the logarithm of (1 + z) / (1 - z).
TENON_DEVICE complex128 complex_atanh(complex128 z) {
  const double x = z.real();
  const double y = z.imag();
  if (isinf(z) || (x == 0 && isnan(y)))
    return {copysign(0, x), isnan(y) ? y : copysign(half_pi, y)};
  const double half = abs(z * 0.5);
  if (half > 0x1p60) return {x / half / half / 4, copysign(half_pi, y)};
  const Pair gap = exact_sum(1, -abs(x));
  const double re = abs(x) == 1 && abs(y) < 0x1p-60
                        ? (ln_2 - log(abs(y))) / 2
                        : log_one_plus(4 * abs(x) / (squared(gap) + squared(y))) / 4;
  return {copysign(re, x), atan2(2 * y, (gap * exact_sum(1, abs(x)) - squared(y)).high) / 2};
}

TENON_DEVICE complex128 complex_asinh(complex128 z) { return swapped(complex_asin(swapped(z))); }
TENON_DEVICE complex128 complex_atan(complex128 z) { return swapped(complex_atanh(swapped(z))); }

}  // namespace tenon::gpu::steps
