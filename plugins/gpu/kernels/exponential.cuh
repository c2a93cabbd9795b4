// The steps of real exponentials and powers that are more than a call of the vendor's function.
#pragma once

#include "kernels/pairs.cuh"

namespace tenon::gpu::steps {

template <class T>
TENON_DEVICE T sigmoid(T x) {
  const T small = exp(-abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <class T>
TENON_DEVICE T softplus(T x) {
  return fmax(x, T{0}) + log1p(exp(-abs(x)));
}

template <class T>
TENON_DEVICE T logaddexp(T a, T b) {
  const T larger = a > b ? a : b;
  const T smaller = a > b ? b : a;
  // Equal infinities have no difference.
  const T gap = a == b ? 0 : smaller - larger;
  // The exponential would magnify the rounding of the difference.
  const T lost = error_of_sum(smaller, -larger, gap);
  const T ratio = exp(gap);
  return larger + log1p(isfinite(lost) ? fma(ratio, lost, ratio) : ratio);
}

TENON_DEVICE double by_squaring(double x, int n) {
  double product = 1;
  for (int rest = n < 0 ? -n : n; rest != 0; rest /= 2, x *= x) {
    if (rest % 2 != 0) product *= x;
  }
  return n < 0 ? 1 / product : product;
}

/// For a whole y. The vendors' pow can miss a result that is exact, even 2 to the power of 11.
TENON_DEVICE float whole_power(float x, float y) {
  return static_cast<float>(abs(y) <= 64 ? by_squaring(x, static_cast<int>(y))
                                         : pow(double{x}, double{y}));
}

TENON_DEVICE double whole_power(double x, double y) {
  const double near = pow(x, y);
  const bool is_power_of_two = bit_cast<uint64>(x) << 12 == 0 && x != 0 && isfinite(x);
  if (is_power_of_two && abs(y) <= 2100)
    return copysign(ldexp(1.0, ilogb(x) * static_cast<int>(y)), near);
  const bool is_whole = x == rint(x) && y > 0 && y <= 64 && abs(near) < 0x1p53;
  return is_whole ? by_squaring(x, static_cast<int>(y)) : near;
}

/// The commonest exponents have formulas of their own.
template <class T>
TENON_DEVICE T power(T x, T y) {
  if (y == 2) return x * x;
  if (y == 1) return x;
  if (y == 3) return x * x * x;
  if (y == -1) return 1 / x;
  if (abs(y) == T{0.5}) {
    // Unlike their square roots, these powers of -0 and -infinity are positive.
    const T root = x == 0 || isinf(x) ? abs(x) : sqrt(x);
    return y > 0 ? root : 1 / root;
  }
  return y == rint(y) ? whole_power(x, y) : pow(x, y);
}

}  // namespace tenon::gpu::steps
