// The reductions that compare: max, min, argmax, argmin, any and all.
//
// An element's bits are mapped to a signed integer, its key, so that the wanted element has the
// largest. One fold for each size then serves every dtype in both directions.
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <tenon/plugin/attributes.hpp>
#include <type_traits>

#include "kernels/kernels.hpp"
#include "kernels/reductions.hpp"

#define HWY_TARGET_INCLUDE "kernels/extremes.cpp"
#include "vector/each_target.hpp"
// This is compiled for each target too.
#include "kernels/folds.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

enum class Wanted : std::uint8_t { largest, smallest };

/// How many NaNs of one sign the dtype has.
constexpr std::int64_t nan_count(DType dtype) {
  switch (dtype) {
    case DType::float16: return (1 << 10) - 1;
    case DType::bfloat16: return (1 << 7) - 1;
    case DType::float32: return (1 << 23) - 1;
    case DType::float64: return (std::int64_t{1} << 52) - 1;
    default: return 0;
  }
}

/// Inverting some bits sorts the elements, with the NaNs of one sign at each end. Subtracting their
/// number wraps the lower ones round to the top.
template <class Key>
struct Order {
  static constexpr Key lowest = std::numeric_limits<Key>::min();
  static constexpr Key highest = std::numeric_limits<Key>::max();

  Order(DType dtype, Wanted wanted) : nans(static_cast<Key>(nan_count(dtype))) {
    const bool is_signed = nans != 0 || dtypes::signed_integer.contains(dtype);
    if_clear = static_cast<Key>((is_signed ? 0 : lowest) ^ (wanted == Wanted::largest ? 0 : -1));
    if_set = static_cast<Key>(if_clear ^ (nans != 0 ? highest : 0));
  }

  static Key subtract(Key a, Key b) {
    using Bits = std::make_unsigned_t<Key>;
    return static_cast<Key>(static_cast<Bits>(a) - static_cast<Bits>(b));
  }

  [[nodiscard]] Key sorted(Key x) const { return x ^ (x < 0 ? if_set : if_clear); }
  [[nodiscard]] Key key(Key x) const { return subtract(sorted(x), nans); }
  [[nodiscard]] Key element(Key key) const {
    const Key bits = subtract(key, static_cast<Key>(-nans));
    return bits ^ ((bits ^ if_clear) < 0 ? if_set : if_clear);
  }

  Key nans;
  /// The bits to invert, by the element's top bit.
  Key if_clear;
  Key if_set;
};

/// +0 counts as larger than -0, so the result does not depend on the order of the terms.
template <class Key>
struct Extreme : Fold<Key, Key> {
  Extreme(DType dtype, Wanted wanted) : order(dtype, wanted) {}

  static constexpr Key identity = Order<Key>::lowest;
  [[nodiscard]] Key lift(Key x, typename Extreme::Place /*place*/) const { return order.key(x); }
  static Key combine(Key a, Key b) { return a < b ? b : a; }
  [[nodiscard]] Key finish(Key key, std::int64_t /*terms*/) const { return order.element(key); }

  Order<Key> order;
};

/// The first term with the largest key. Here the two zeros share a key, and so do all NaNs.
template <class Key>
struct Position : Fold<Key, Couple<Key, Key>, Couple<std::int64_t, Key>> {
  /// Each is a position and a key.
  using Lane = Couple<Key, Key>;
  using State = Couple<std::int64_t, Key>;

  Position(DType dtype, Wanted wanted)
      : order(dtype, wanted),
        upper_shift(order.nans == 0 ? 0 : order.nans + 1),
        ceiling(Order<Key>::highest - 2 * order.nans) {}

  static constexpr bool ordered = true;
  static constexpr Lane identity{0, Order<Key>::lowest};

  [[nodiscard]] Lane lift(Key x, typename Position::Place place) const {
    const Key sorted = order.sorted(x);
    const Key key = Order<Key>::subtract(sorted, sorted < 0 ? order.nans : upper_shift);
    return {place.term, key < ceiling ? key : ceiling};
  }
  static Lane combine(Lane a, Lane b) { return choose(b.second > a.second, b, a); }
  static Lane interleave(Lane a, Lane b, std::int32_t distance) {
    const Key moved = b.first + distance;
    const Key on_tie = moved < a.first ? moved : a.first;
    return combine({a.second == b.second ? on_tie : a.first, a.second}, {moved, b.second});
  }
  static State close(Lane lane, Key /*pivot*/, std::int64_t /*terms*/) {
    return {lane.first, lane.second};
  }
  static State merge(State a, State b, Terms terms) {
    return choose(b.second > a.second, State{b.first + terms.earlier, b.second}, a);
  }

  Order<Key> order;
  /// The upper half of the order moves down by one more than the lower, where the zeros meet.
  Key upper_shift;
  /// The key that follows infinity's.
  Key ceiling;
};

template <class F>
TenonError* run(void* state, const TenonCall& call, DType element, DType result, Wanted wanted) {
  const F fold(element, wanted);
  return run_reducer(state, call, element, Folds<F>::reducer(fold, element, result));
}

/// On bools, these are any and all. Their bytes are compared as they are.
template <Wanted wanted>
TenonError* extreme(void* state, TenonCall* call) {
  const DType dtype{call->outputs[0]->dtype};
  const DType result = dtype == DType::bool_ ? DType::uint8 : dtype;
  switch (size_of(dtype)) {
    case 1: return run<Extreme<std::int8_t>>(state, *call, dtype, result, wanted);
    case 2: return run<Extreme<std::int16_t>>(state, *call, dtype, result, wanted);
    case 4: return run<Extreme<std::int32_t>>(state, *call, dtype, result, wanted);
    default: return run<Extreme<std::int64_t>>(state, *call, dtype, result, wanted);
  }
}

/// Whether a walk in row-major order would take one element from each cache line of a large tensor.
bool is_transposed(const TenonTensor& x) {
  if (x.rank < 2 || x.count <= buffered_elements || x.shape[x.rank - 1] < 16) return false;
  return std::abs(x.strides[x.rank - 1]) >= 16;
}

/// A lane's key is as wide as its position, so narrow elements are widened.
template <Wanted wanted>
TenonError* position(void* state, TenonCall* call) {
  if (attribute_of(*call, "axis").kind == TENON_KIND_NONE && is_transposed(*call->inputs[0])) {
    // The definition goes line by line, and so can follow memory.
    return tenon_error_new(TENON_ERROR_DECLINED, "declined");
  }
  DType dtype{call->inputs[0]->dtype};
  if (size_of(dtype) < 4) dtype = half_dtypes.contains(dtype) ? DType::float32 : DType::int32;
  return size_of(dtype) == 4
             ? run<Position<std::int32_t>>(state, *call, dtype, DType::int64, wanted)
             : run<Position<std::int64_t>>(state, *call, dtype, DType::int64, wanted);
}

void add_extremes(TenonRegistry* registry, Target target) {
  register_reduction(registry, "max", target, extreme<Wanted::largest>);
  register_reduction(registry, "any", target, extreme<Wanted::largest>);
  register_reduction(registry, "min", target, extreme<Wanted::smallest>);
  register_reduction(registry, "all", target, extreme<Wanted::smallest>);
  register_reduction(registry, "argmax", target, position<Wanted::largest>);
  register_reduction(registry, "argmin", target, position<Wanted::smallest>);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void tenon::cpu::register_extremes(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_extremes)(registry, target);
}
#endif
