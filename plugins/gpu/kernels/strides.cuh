// Turns an element's number into its byte offset in each of several strided operands. The host
// makes these structs with strides.hpp. `Index` is int32 where all numbers and offsets fit, or
// int64.
#pragma once

#include "dialect/base.cuh"

namespace tenon::gpu {

/// The upper half of a product.
TENON_DEVICE int32 high_product(int32 a, int32 b) {
  return static_cast<int32>(uint64{static_cast<uint32>(a)} * static_cast<uint32>(b) >> 32);
}

TENON_DEVICE int64 high_product(int64 a, int64 b) {
#if defined(TENON_CUDA)
  return static_cast<int64>(__umul64hi(a, b));
#else
  return static_cast<int64>(__uint128_t{static_cast<uint64>(a)} * static_cast<uint64>(b) >> 64);
#endif
}

/// Divides by multiplying, since a GPU has no instruction for division (Granlund and Montgomery).
template <class Index>
struct Divisor {
  Index value;
  /// Both factors of the product count as unsigned.
  Index multiplier;
  Index shift;

  /// For an `n` that is not negative.
  [[nodiscard]] TENON_DEVICE Index quotient(Index n) const {
    if constexpr (sizeof(Index) == 4) {
      return static_cast<Index>(
          (static_cast<uint32>(high_product(n, multiplier)) + static_cast<uint32>(n)) >> shift);
    } else {
      return static_cast<Index>(
          (static_cast<uint64>(high_product(n, multiplier)) + static_cast<uint64>(n)) >> shift);
    }
  }
};

/// Returns the remainder, and leaves the quotient in `number`.
template <class Index>
TENON_DEVICE Index split_off(Index& number, const Divisor<Index>& divisor) {
  const Index whole = number;
  number = divisor.quotient(whole);
  return whole - number * divisor.value;
}

template <int operands, class Index>
struct Offsets {
  Index bytes[operands];

  TENON_DEVICE Index operator[](int operand) const { return bytes[operand]; }
};

/// From one to `max_rank` axes, the fastest first.
template <int operands, class Index, int max_rank = 32>
struct Strides {
  struct Axis {
    Divisor<Index> size;
    Index strides[operands];
  };

  Index rank;
  Axis axes[max_rank];

  /// `index` is less than the product of the sizes.
  [[nodiscard]] TENON_DEVICE Offsets<operands, Index> offsets(Index index) const {
    Offsets<operands, Index> result = {};
    const auto advance = [&](const Axis& axis, Index position) {
      TENON_UNROLL
      for (int i = 0; i < operands; ++i) result.bytes[i] += position * axis.strides[i];
    };
    const int last = max_rank == 1 ? 0 : static_cast<int>(rank) - 1;
    TENON_NO_UNROLL
    for (int axis = 0; axis < last; ++axis) {
      const Index rest = axes[axis].size.quotient(index);
      advance(axes[axis], index - rest * axes[axis].size.value);
      index = rest;
    }
    advance(axes[last], index);
    return result;
  }
};

/// The element that lies `offset` bytes from `data`.
template <class T, class Index>
TENON_DEVICE T& at(void* data, Index offset) {
  return *reinterpret_cast<T*>(static_cast<char*>(data) + offset);
}

template <class T, class Index>
TENON_DEVICE const T& at(const void* data, Index offset) {
  return *reinterpret_cast<const T*>(static_cast<const char*>(data) + offset);
}

}  // namespace tenon::gpu
