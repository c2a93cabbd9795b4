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

/// The commonest exponents have formulas of their own. Other whole ones are raised in double
/// precision, so that a result which a float holds is exact.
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
  if (is_same<T, float> && y == rint(y)) return static_cast<T>(pow(double{x}, double{y}));
  return pow(x, y);
}

}  // namespace tenon::gpu::steps
