// Moves a Vector between memory and registers in as few accesses as can be.
#pragma once

#include "dialect/numbers.cuh"

namespace tenon::gpu {

/// The same number. What is computed from it stays inside its loop, and so holds no registers
/// between the turns.
TENON_DEVICE int unhoisted(int number) {
#if defined(TENON_CUDA)
  asm volatile("" : "+r"(number));
#endif
  return number;
}

/// The bytes of a Vector as whole words, which compilers move in one access whatever the elements.
template <class V>
using Words = Conditional<sizeof(V) < 4, BitsOf<V>, Vector<uint32, (sizeof(V) + 3) / 4>>;

/// The address is aligned as the Vector is.
template <class T, int n>
TENON_DEVICE Vector<T, n> load_vector(const void* address) {
  if constexpr (n == 1) {
    return {{*static_cast<const T*>(address)}};
  } else {
    const auto words = *static_cast<const Words<Vector<T, n>>*>(address);
    return bit_cast<Vector<T, n>>(words);
  }
}

template <class T, int n>
TENON_DEVICE void store_vector(void* address, const Vector<T, n>& values) {
  if constexpr (n == 1) {
    *static_cast<T*>(address) = values[0];
  } else {
    *static_cast<Words<Vector<T, n>>*>(address) = bit_cast<Words<Vector<T, n>>>(values);
  }
}

}  // namespace tenon::gpu
