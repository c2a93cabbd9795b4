// Turns a commutative fold into a Reducer. It is compiled for each target: include it after
// vector/each_target.hpp.
//
// A fold has the types `Element` and `State`, the constant `identity`, and the functions
// `lift(Element)` and `combine(State, State)`. The order in which they are applied is written out
// here, and does not depend on the width of the target's vectors.
#if defined(TENON_KERNELS_FOLDS) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_FOLDS
#undef TENON_KERNELS_FOLDS
#else
#define TENON_KERNELS_FOLDS
#endif

#include <algorithm>
#include <cstdint>

#include "engine/reduction.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <class Fold>
class Folds {
  using Element = typename Fold::Element;
  using State = typename Fold::State;

 public:
  static constexpr Reducer reducer(DType element) {
    return {element, sizeof(State), along, across, merge};
  }

 private:
  static const Element* row(const Rows& rows, std::int64_t index) {
    return reinterpret_cast<const Element*>(rows.data + index * rows.row_stride);
  }

  static State pair(Element a, Element b) { return Fold::combine(Fold::lift(a), Fold::lift(b)); }

  /// Takes four rows at a time, which saves most loads and stores of the states.
  static HWY_INLINE void add_rows(State* states, const Rows& rows) {
    std::int64_t i = 0;
    for (; i + 4 <= rows.count; i += 4) {
      const Element* a = row(rows, i);
      const Element* b = row(rows, i + 1);
      const Element* c = row(rows, i + 2);
      const Element* d = row(rows, i + 3);
#pragma omp simd
      for (std::int64_t j = 0; j < rows.length; ++j) {
        states[j] = Fold::combine(states[j], Fold::combine(pair(a[j], b[j]), pair(c[j], d[j])));
      }
    }
    for (; i < rows.count; ++i) add_row(states, row(rows, i), rows.length);
  }

  static HWY_INLINE void add_row(State* states, const Element* elements, std::int64_t length) {
#pragma omp simd
    for (std::int64_t j = 0; j < length; ++j) {
      states[j] = Fold::combine(states[j], Fold::lift(elements[j]));
    }
  }

  static void across(void* states, const Rows& rows) {
    std::fill_n(static_cast<State*>(states), rows.length, Fold::identity);
    add_rows(static_cast<State*>(states), rows);
  }

  static void merge(void* states, const void* others, std::int64_t count) {
    auto* left = static_cast<State*>(states);
    const auto* right = static_cast<const State*>(others);
#pragma omp simd
    for (std::int64_t j = 0; j < count; ++j) left[j] = Fold::combine(left[j], right[j]);
  }

  /// Folds a long row as a matrix with one column for each lane, and then the lanes pairwise.
  static State fold_row(const Element* elements, std::int64_t length) {
    constexpr std::int64_t width = 128 / sizeof(State);
    State total = Fold::identity;
    const std::int64_t body = length - length % width;
    if (body > 0) {
      State lanes[width];
      std::fill_n(lanes, width, Fold::identity);
      add_rows(lanes, {reinterpret_cast<const std::byte*>(elements), width * sizeof(Element),
                       length / width, width});
#pragma GCC unroll 8
      for (std::int64_t half = width / 2; half > 0; half /= 2) merge(lanes, lanes + half, half);
      total = lanes[0];
    }
    for (std::int64_t j = body; j < length; ++j)
      total = Fold::combine(total, Fold::lift(elements[j]));
    return total;
  }

  static void along(void* states, const Rows& rows) {
    for (std::int64_t i = 0; i < rows.count; ++i) {
      static_cast<State*>(states)[i] = fold_row(row(rows, i), rows.length);
    }
  }
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
