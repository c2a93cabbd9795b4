// The folds that compare: max, min, argmax and argmin. Each element becomes a signed integer, its
// key, so that the wanted one has the largest, and one kernel serves both directions.
#pragma once

#include "kernels/folds/batch.cuh"

namespace tenon::gpu {

template <class T>
struct Keys {
  using Key = Conditional<sizeof(T) == 8, int64, int32>;
  using Bits = BitsOf<Key>;
  /// A float's bits go to the top of a key, so that its sign is the key's.
  static constexpr int padding = 8 * (sizeof(Key) - sizeof(T));
  static constexpr Key infinity = static_cast<Key>(Bits{infinite_bits<T>} << padding);
  /// Moves the unsigned integers that fill a key into its range.
  static constexpr Key bias = is_same<T, Bits> ? lowest<Key> : 0;

  static TENON_DEVICE Key bits(T x) {
    return static_cast<Key>(Bits{bit_cast<BitsOf<T>>(x)} << padding);
  }
  /// The bits to invert.
  static TENON_DEVICE Key mirror(const FoldSettings& settings) {
    return settings.wants_smallest ? -1 : 0;
  }
};

/// NaN wins, and -0 is below +0, so the order of the terms does not matter.
template <class In, class Out>
struct Extreme : Keys<In> {
  using Element = In;
  using Result = Out;
  using Base = Keys<In>;
  using State = typename Base::Key;

  static TENON_DEVICE State identity() { return lowest<State>; }

  template <class Terms>
  static TENON_DEVICE State add(State best, const Terms& batch, const FoldSettings& settings) {
    const State mirror = Base::mirror(settings);
    const auto key = [&](In x) {
      if constexpr (is_floating<In>) {
        return rotated(sorted(Base::bits(x)) ^ mirror, -nans);
      } else {
        return cast<State>(x) ^ Base::bias ^ mirror;
      }
    };
    return merge(best, batch.largest(key));
  }

  static TENON_DEVICE State merge(State a, State b) { return a < b ? b : a; }

  static TENON_DEVICE Out finish(State best, const FoldSettings& settings) {
    if constexpr (is_floating<In>) {
      const State bits = sorted(rotated(best, nans) ^ Base::mirror(settings));
      return bit_cast<Out>(static_cast<BitsOf<Out>>(bits >> Base::padding));
    } else {
      return cast<Out>(best ^ Base::bias ^ Base::mirror(settings));
    }
  }

 private:
  /// Sorting leaves this many NaNs at each end. Rotating takes the lower ones round to the top.
  static constexpr State nans = is_floating<In> ? highest<State> - Base::infinity : 0;

  /// It is its own inverse.
  static TENON_DEVICE State sorted(State bits) { return bits < 0 ? bits ^ highest<State> : bits; }
  static TENON_DEVICE State rotated(State key, State distance) {
    using Bits = typename Base::Bits;
    return static_cast<State>(static_cast<Bits>(key) + static_cast<Bits>(distance));
  }
};

/// The first term with the largest key. The two zeros share a key, and so do all NaNs.
template <class In, class Out>
struct Position : Keys<In> {
  using Element = In;
  using Result = Out;
  using Base = Keys<In>;
  using Key = typename Base::Key;
  template <class Place>
  struct Candidate {
    Key key;
    Place place;
  };
  using State = Candidate<int64>;

  static TENON_DEVICE State identity() { return {lowest<Key>, highest<int64>}; }

  template <class Terms>
  static TENON_DEVICE State add(State best, const Terms& batch, const FoldSettings& settings) {
    using Slot = Candidate<int>;
    const Key mirror = Base::mirror(settings);
    const Slot found = batch.fold([&](In x, int slot) { return Slot{key(x, mirror), slot}; },
                                  [](Slot a, Slot b) { return b.key > a.key ? b : a; });
    return merge(best, {found.key, batch.position(found.place)});
  }

  static TENON_DEVICE State merge(State a, State b) {
    return b.key > a.key || (b.key == a.key && b.place < a.place) ? b : a;
  }

  static TENON_DEVICE Out finish(State best, const FoldSettings&) { return best.place; }

 private:
  static TENON_DEVICE Key key(In x, Key mirror) {
    if constexpr (is_floating<In>) {
      const Key size = Base::bits(x) & highest<Key>;
      if (size > Base::infinity) return highest<Key>;
      return (Base::bits(x) ^ mirror) < 0 ? -size : size;
    } else {
      return cast<Key>(x) ^ Base::bias ^ mirror;
    }
  }
};

}  // namespace tenon::gpu
