// The steps of comparisons, tests of single elements, and `where`.
#pragma once

#include "dialect/math.cuh"

namespace tenon::gpu::steps {

template <class T>
TENON_DEVICE bool is_negative(T x) {
  return (bit_cast<BitsOf<T>>(x) & sign_bit<T>) != 0;
}

template <class T>
TENON_DEVICE bool is_close(T a, T b, double rtol, double atol, bool equal_nan) {
  if (a == b) return true;
  if constexpr (is_integer<T> || is_bool<T>) {
    // The distance is taken exactly: as doubles, large integers would be equal that are not.
    const uint64 distance = static_cast<uint64>(a > b ? a : b) - static_cast<uint64>(a > b ? b : a);
    return static_cast<double>(distance) <= atol + rtol * abs(static_cast<double>(b));
  } else {
    if (!isfinite(a) || !isfinite(b)) return equal_nan && isnan(a) && isnan(b);
    using Wide = Conditional<is_complex<T>, complex128, double>;
    // The magnitude of a finite complex number can overflow.
    const double scale = is_complex<T> && abs(cast<Wide>(b)) > moderate<double> ? 0.25 : 1;
    const Wide goal = cast<Wide>(b) * scale;
    return abs(cast<Wide>(a) * scale - goal) <= atol * scale + rtol * abs(goal);
  }
}

}  // namespace tenon::gpu::steps
