// The steps of the shifts. A negative count, seen as unsigned, is beyond the width too.
#pragma once

#include "dialect/numbers.cuh"

namespace tenon::gpu::steps {

template <class T>
TENON_DEVICE T shift_left(T x, T count) {
  using Bits = Conditional<sizeof(T) == 8, uint64, uint32>;
  return static_cast<T>(static_cast<Bits>(count) < 8 * sizeof(T) ? static_cast<Bits>(x) << count
                                                                 : 0);
}

template <class T>
TENON_DEVICE T shift_right(T x, T count) {
  constexpr int width = 8 * sizeof(T);
  if (static_cast<BitsOf<T>>(count) < width) return static_cast<T>(x >> count);
  return is_signed<T> ? static_cast<T>(x >> (width - 1)) : 0;
}

}  // namespace tenon::gpu::steps
