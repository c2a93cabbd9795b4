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
#include <array>
#include <cstddef>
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
  /// Memory is fastest when a thread reads from several places at once, so rows are taken in fours,
  /// one from each quarter.
  using Four = std::array<const Element*, 4>;

  static constexpr std::int64_t per_line = 64 / sizeof(Element);
  /// Rows are folded by this many elements at a time if they are long, or if they are short.
  static constexpr std::int64_t wide = 1024 / sizeof(State);
  static constexpr std::int64_t narrow = 128 / sizeof(State);

  static const Element* row(const Rows& rows, std::int64_t index) {
    return reinterpret_cast<const Element*>(rows.data + index * rows.row_stride);
  }

  static Four four(const Rows& rows, std::int64_t index) {
    const std::int64_t quarter = rows.count / 4;
    return {row(rows, index), row(rows, index + quarter), row(rows, index + 2 * quarter),
            row(rows, index + 3 * quarter)};
  }

  /// `count` rows of `length` consecutive elements.
  static Rows matrix(const Element* elements, std::int64_t count, std::int64_t length,
                     std::int64_t ahead) {
    return {reinterpret_cast<const std::byte*>(elements), length * std::int64_t{sizeof(Element)},
            count, length, ahead};
  }

  /// The address may lie outside any object.
  static HWY_INLINE void prefetch(const Element* element, std::int64_t ahead) {
    const auto address = reinterpret_cast<std::uintptr_t>(element) + ahead;
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  }

  static State add(State total, Element x) { return Fold::combine(total, Fold::lift(x)); }

  static HWY_INLINE void add_four(State* states, const Four& rows, std::int64_t begin,
                                  std::int64_t count) {
    const Element* a = rows[0] + begin;
    const Element* b = rows[1] + begin;
    const Element* c = rows[2] + begin;
    const Element* d = rows[3] + begin;
    states += begin;
#pragma omp simd
    for (std::int64_t j = 0; j < count; ++j) {
      const State all = Fold::combine(add(Fold::lift(a[j]), b[j]), add(Fold::lift(c[j]), d[j]));
      states[j] = Fold::combine(states[j], all);
    }
  }

  static HWY_INLINE void add_row(State* states, const Element* elements, std::int64_t count) {
#pragma omp simd
    for (std::int64_t j = 0; j < count; ++j) states[j] = add(states[j], elements[j]);
  }

  static HWY_INLINE void fold_columns(State* states, const Rows rows) {
    std::fill_n(states, rows.length, Fold::identity);
    for (std::int64_t i = 0; i < rows.count / 4; ++i) {
      const Four next = four(rows, i);
      for (std::int64_t j = 0; j < rows.length; j += per_line) {
#pragma GCC unroll 4
        for (const Element* elements : next) prefetch(elements + j, rows.ahead);
        if (j + per_line <= rows.length) {
          add_four(states, next, j, per_line);
        } else {
          add_four(states, next, j, rows.length - j);
        }
      }
    }
    for (std::int64_t i = rows.count / 4 * 4; i < rows.count; ++i) {
      prefetch(row(rows, i), rows.ahead);
      add_row(states, row(rows, i), rows.length);
    }
  }

  static void merge(void* states, const void* others, std::int64_t count) {
    auto* left = static_cast<State*>(states);
    const auto* right = static_cast<const State*>(others);
#pragma omp simd
    for (std::int64_t j = 0; j < count; ++j) left[j] = Fold::combine(left[j], right[j]);
  }

  /// Short rows that follow one another are taken several at a time, as one that fills vectors.
  static void across(void* result, const Rows& rows) {
    std::int64_t group = 1;
    if (rows.row_stride == rows.length * std::int64_t{sizeof(Element)}) {
      while (group * rows.length < 2 * wide && 8 * group <= rows.count) group *= 2;
    }
    State lanes[4 * wide];
    State* states = group == 1 ? static_cast<State*>(result) : lanes;
    const std::int64_t groups = rows.count / group;
    fold_columns(states,
                 {rows.data, group * rows.row_stride, groups, group * rows.length, rows.ahead});
    if (group == 1) return;
    add_row(lanes, row(rows, groups * group), rows.count % group * rows.length);
    for (std::int64_t half = group / 2; half > 0; half /= 2) {
      merge(lanes, lanes + half * rows.length, half * rows.length);
    }
    std::copy_n(lanes, rows.length, static_cast<State*>(result));
  }

  static HWY_INLINE State fold_row(const Element* elements, std::int64_t length,
                                   std::int64_t ahead) {
    State total = Fold::identity;
    if (length >= 8 * wide) {
      across(&total, matrix(elements, length, 1, ahead));
      return total;
    }
    std::int64_t j = 0;
    if (length >= narrow) {
      State lanes[narrow];
#pragma omp simd
      for (std::int64_t k = 0; k < narrow; ++k) lanes[k] = add(Fold::identity, elements[k]);
      for (j = narrow; j + narrow <= length; j += narrow) {
        for (std::int64_t k = 0; k < narrow; k += per_line) prefetch(elements + j + k, ahead);
#pragma omp simd
        for (std::int64_t k = 0; k < narrow; ++k) lanes[k] = add(lanes[k], elements[j + k]);
      }
#pragma GCC unroll 8
      for (std::int64_t half = narrow / 2; half > 0; half /= 2) merge(lanes, lanes + half, half);
      total = lanes[0];
    }
    prefetch(elements, ahead);
    for (; j < length; ++j) total = add(total, elements[j]);
    return total;
  }

  /// Rows of a known short length that follow one another, with a lane for each. Returns how many
  /// it took.
  template <std::int64_t length>
  static std::int64_t fold_tuples(State* states, const Rows rows) {
    if (rows.length != length || rows.row_stride != length * sizeof(Element)) return 0;
    const std::int64_t quarter = rows.count / (4 * per_line) * per_line;
    for (std::int64_t i = 0; i < quarter; i += per_line) {
      for (std::int64_t first = i; first < 4 * quarter; first += quarter) {
        const Element* elements = row(rows, first);
#pragma GCC unroll 4
        for (std::int64_t j = 0; j < length; ++j) prefetch(elements + j * per_line, rows.ahead);
        // In vectors of 16 bytes, where shuffles are cheap.
#pragma omp simd simdlen(16 / sizeof(Element))
        for (std::int64_t k = 0; k < per_line; ++k) {
          states[first + k] = fold_tuple<length>(elements + k * length);
        }
      }
    }
    return 4 * quarter;
  }

  template <std::int64_t length>
  static HWY_INLINE State fold_tuple(const Element* elements) {
    if constexpr (length == 0) {
      return Fold::identity;
    } else {
      return add(fold_tuple<length - 1>(elements), elements[length - 1]);
    }
  }

  static void along(void* result, const Rows& given) {
    Rows rows = given;
    auto* states = static_cast<State*>(result);
    const std::int64_t done =
        fold_tuples<2>(states, rows) + fold_tuples<3>(states, rows) + fold_tuples<4>(states, rows);
    states += done;
    rows.data += done * rows.row_stride;
    rows.count -= done;
    // Rows too short for vectors go in fours, whose additions overlap.
    const std::int64_t quarter = rows.length < narrow ? rows.count / 4 : 0;
    for (std::int64_t i = 0; i < quarter; ++i) {
      const Four next = four(rows, i);
      std::array totals{Fold::identity, Fold::identity, Fold::identity, Fold::identity};
      for (std::int64_t j = 0; j < rows.length; ++j) {
#pragma GCC unroll 4
        for (std::size_t k = 0; k < 4; ++k) totals[k] = add(totals[k], next[k][j]);
      }
#pragma GCC unroll 4
      for (std::size_t k = 0; k < 4; ++k) {
        prefetch(next[k], rows.ahead);
        states[i + k * quarter] = totals[k];
      }
    }
    // The others go one by one, but still from each quarter in turn.
    const std::int64_t spread = rows.count / 4;
    for (std::int64_t i = 4 * quarter; i < rows.count; ++i) {
      const std::int64_t index = i < 4 * spread ? i % 4 * spread + i / 4 : i;
      states[index] = fold_row(row(rows, index), rows.length, rows.ahead);
    }
  }
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
