// Batch: the terms that a thread hands to a fold at once.
//
// A fold is a struct with these static members, where `merge` takes its states in either order:
//
//   Element, State, Result
//   State identity()
//   State add(State, const Batch&, const FoldSettings&)
//   State merge(State, State)
//   Result finish(State, const FoldSettings&)
//
// Working on a whole batch lets it do the arithmetic of each term in 32 bits, which is up to 64
// times as fast as float64, and still keep a wide state.
#pragma once

#include "dialect/numbers.cuh"
#include "kernels/reduce_parameters.cuh"

namespace tenon::gpu {

/// Up to `depth` runs of `width` consecutive terms of one output, in their order.
template <class T, int depth, int width>
struct Batch {
  T terms[depth * width];
  /// How many runs there are: at least one.
  int runs;
  /// The number of the first term, and the distance from run to run.
  int64 first;
  int32 step;

  [[nodiscard]] TENON_DEVICE int size() const { return runs * width; }
  [[nodiscard]] TENON_DEVICE int64 position(int slot) const {
    return first + (slot / width * step + slot % width);
  }

  /// Combines `lift(term, slot)` of all terms pairwise, with the earlier on the left.
  template <int count = depth * width, class Lift, class Combine>
  TENON_DEVICE auto fold(const Lift& lift, const Combine& combine, int slot = 0) const {
    if constexpr (count == 1) {
      return lift(terms[slot], slot);
    } else {
      const auto left = fold<count / 2>(lift, combine, slot);
      if (count > width && (slot + count / 2) / width >= runs) return left;
      return combine(left, fold<count / 2>(lift, combine, slot + count / 2));
    }
  }

  template <class Lift>
  TENON_DEVICE auto sum(const Lift& lift) const {
    using Lane = decltype(lift(terms[0]));
    return fold([&](T x, int) { return lift(x); }, [](Lane a, Lane b) { return a + b; });
  }

  template <class Lift>
  TENON_DEVICE auto largest(const Lift& lift) const {
    using Lane = decltype(lift(terms[0]));
    return fold([&](T x, int) { return lift(x); }, [](Lane a, Lane b) { return a < b ? b : a; });
  }
};

/// Infinity's bits, which a NaN's magnitude exceeds.
template <class T>
constexpr BitsOf<T> infinite_bits = static_cast<BitsOf<T>>(is_same<T, float16>    ? 0x7C00
                                                           : is_same<T, bfloat16> ? 0x7F80
                                                           : is_same<T, float>    ? 0x7F800000
                                                                                  : 0x7FFUL << 52);

/// Neither infinite nor NaN, found without floating arithmetic.
template <class T>
TENON_DEVICE bool is_bounded(T x) {
  return (bit_cast<BitsOf<T>>(x) & infinite_bits<T>) != infinite_bits<T>;
}

}  // namespace tenon::gpu
