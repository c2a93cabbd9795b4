// Turns a fold into a Reducer. It is compiled for each target: include it after
// vector/each_target.hpp.
//
// A leaf's terms are gathered in lanes, several for each output if that fills vectors better. The
// order of all steps is written out here, and does not depend on the width of the target's vectors.
// A fold derives from `Fold`, and has:
//
//     identity                     The lane of no terms.
//     lift(x, place)               The lane of one term.
//     combine(earlier, later)      Joins two lanes.
//
// It may also have the following, for which `combine` or a plain conversion otherwise stands in:
//
//     interleave(a, b, distance)   Joins lanes whose terms alternate. Those of `b` come `distance`
//                                  later than their places said.
//     close(lane, pivot, terms)    The state of a leaf.
//     merge(earlier, later, terms) Joins two states.
//     finish(state, terms)         The result, in the type of the state or its first member.
#if defined(TENON_KERNELS_FOLDS) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_KERNELS_FOLDS
#undef TENON_KERNELS_FOLDS
#else
#define TENON_KERNELS_FOLDS
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "engine/reduction.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <class E, class L, class S = L>
struct Fold {
  using Element = E;
  using Lane = L;
  using State = S;

  /// What a fold may know of a term, besides its value.
  struct Place {
    /// Its number among the terms that its output has in the leaf.
    std::int32_t term;
    Element pivot;
  };

  static constexpr bool ordered = false;
  /// How often a leaf is folded about a pivot. That is an output's first term in the leaf, and then
  /// `pivot(state)` for the state from the pass before.
  static constexpr int pivots = 0;
};

/// A lane or a state of two numbers, or of more if `Second` is a Pair too.
template <class First, class Second>
struct Pair {
  First first;
  Second second;
};

/// An array in which each member of a Pair has a plane of its own, so that vectors need no
/// shuffles.
template <class T>
struct Planes {
  Planes(void* data, std::int64_t /*count*/) : first(static_cast<T*>(data)) {}
  [[nodiscard]] T get(std::int64_t i) const { return first[i]; }
  void set(std::int64_t i, T value) const { first[i] = value; }

  T* first;
};

template <class First, class Second>
struct Planes<Pair<First, Second>> {
  static_assert(alignof(First) >= alignof(Second));

  Planes(void* data, std::int64_t count)
      : first(static_cast<First*>(data)), rest(first + count, count) {}
  [[nodiscard]] Pair<First, Second> get(std::int64_t i) const { return {first[i], rest.get(i)}; }
  void set(std::int64_t i, Pair<First, Second> value) const {
    first[i] = value.first;
    rest.set(i, value.second);
  }

  First* first;
  Planes<Second> rest;
};

/// Calls `body` for independent indices. Written inside the loop, its structs would stay in memory
/// and keep GCC from using vectors.
template <class Body>
HWY_INLINE void in_vectors(std::int64_t count, const Body& body) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) body(i);
}

template <class F>
class Folds {
  using Element = typename F::Element;
  using Lane = typename F::Lane;
  using State = typename F::State;

 public:
  /// `fold` must outlive the reducer.
  static Reducer reducer(const F& fold, DType element, DType result) {
    return {element, result, sizeof(State), F::ordered, &fold, along, across, merge, finish};
  }

 private:
  static constexpr std::int64_t per_line = 64 / sizeof(Element);
  /// Short rows that follow one another are taken as one, until it has at least this many lanes.
  static constexpr std::int64_t wide = 16 * per_line;
  static constexpr int passes = std::max(F::pivots, 1);

  /// Up to `capacity` lanes, and their pivots.
  template <std::int64_t capacity>
  struct Room {
    alignas(64) std::byte lanes[capacity * sizeof(Lane)];
    alignas(64) Element pivots[F::pivots > 0 ? capacity : 1];
  };

  /// The address may lie outside any object.
  static HWY_INLINE void prefetch(const Element* element, std::int64_t ahead) {
    const auto address = reinterpret_cast<std::uintptr_t>(element) + ahead;
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  }

  static HWY_INLINE Element pivot_at(const Element* pivots, std::int64_t lane) {
    if constexpr (F::pivots > 0) return pivots[lane];
    return {};
  }

  /// Adds `count` columns from `begin` of four rows, the first of which is the row `term`.
  static HWY_INLINE void add_four(const F fold, const Planes<Lane> lanes, const Element* pivots,
                                  const Rows rows, std::int32_t term, std::int32_t group,
                                  std::int64_t begin, std::int64_t count) {
    const auto* a = rows.row<Element>(term);
    const auto* b = rows.row<Element>(term + group);
    const auto* c = rows.row<Element>(term + 2 * group);
    const auto* d = rows.row<Element>(term + 3 * group);
    in_vectors(count, [&](std::int64_t k) {
      const std::int64_t j = begin + k;
      const Element pivot = pivot_at(pivots, j);
      const Lane ab =
          fold.combine(fold.lift(a[j], {term, pivot}), fold.lift(b[j], {term + group, pivot}));
      const Lane cd = fold.combine(fold.lift(c[j], {term + 2 * group, pivot}),
                                   fold.lift(d[j], {term + 3 * group, pivot}));
      lanes.set(j, fold.combine(lanes.get(j), fold.combine(ab, cd)));
    });
  }

  /// Fills `group` lanes for each column, which take its terms in turn.
  static HWY_INLINE void sweep(const F fold, const Planes<Lane> lanes, const Element* pivots,
                               const Rows rows, std::int32_t group, int pass) {
    const std::int64_t width = group * rows.length;
    in_vectors(width, [&](std::int64_t j) { lanes.set(j, F::identity); });
    const auto quarter = static_cast<std::int32_t>(rows.count) / (4 * group) * group;
    for (std::int32_t i = 0; i < quarter; i += group) {
      for (std::int64_t j = 0; j < width; j += per_line) {
        // Memory is fastest when a thread asks for several places at once: one in each quarter.
#pragma GCC unroll 4
        for (int k = 0; k < 4 / passes; ++k) {
          prefetch(rows.row<Element>(i + (k * passes + pass) * quarter) + j, rows.ahead);
        }
        if (j + per_line <= width) {
          add_four(fold, lanes, pivots, rows, 4 * i, group, j, per_line);
        } else {
          add_four(fold, lanes, pivots, rows, 4 * i, group, j, width - j);
        }
      }
    }
    for (std::int32_t term = 4 * quarter; term < rows.count; term += group) {
      const auto* elements = rows.row<Element>(term);
      const std::int64_t count = std::min<std::int64_t>(group, rows.count - term) * rows.length;
      for (std::int64_t j = 0; j < count; j += per_line) prefetch(elements + j, rows.ahead);
      in_vectors(count, [&](std::int64_t j) {
        const Lane lane = fold.lift(elements[j], {term, pivot_at(pivots, j)});
        lanes.set(j, fold.combine(lanes.get(j), lane));
      });
    }
  }

  /// Joins the second `half` lanes of each of `columns` to the first.
  static HWY_INLINE void halve(const F fold, const Planes<Lane> lanes, std::int32_t half,
                               std::int64_t columns) {
    const std::int64_t count = half * columns;
    in_vectors(count, [&](std::int64_t j) {
      if constexpr (requires { &F::interleave; }) {
        lanes.set(j, fold.interleave(lanes.get(j), lanes.get(j + count), half));
      } else {
        lanes.set(j, fold.combine(lanes.get(j), lanes.get(j + count)));
      }
    });
  }

  /// Sets the states from `first` on, one for each column. `group` is a power of two, and is
  /// `fixed_group` unless that is 0.
  template <std::int32_t fixed_group>
  static HWY_INLINE void fold_columns(const F fold, const Planes<State> states, std::int64_t first,
                                      const Rows rows, std::int32_t group = fixed_group) {
    constexpr std::int64_t capacity =
        fixed_group > 0 ? fixed_group : Rows::most_bytes / sizeof(Element);
    Room<capacity> room;
    const Planes<Lane> lanes(room.lanes, capacity);
    Element* pivots = room.pivots;
    for (int pass = 0; pass < passes; ++pass) {
      if constexpr (F::pivots > 0) {
        if (pass > 0) {
          in_vectors(rows.length,
                     [&](std::int64_t j) { pivots[j] = fold.pivot(states.get(first + j)); });
        } else if (rows.count > 0) {
          std::copy_n(rows.row<Element>(0), rows.length, pivots);
        } else {
          std::fill_n(pivots, rows.length, Element{});
        }
        spread(pivots, rows.length, group);
      }
      sweep(fold, lanes, pivots, rows, group, pass);
      if constexpr (fixed_group > 0) {
#pragma GCC unroll 8
        for (std::int32_t half = fixed_group / 2; half > 0; half /= 2) halve(fold, lanes, half, 1);
      } else {
        for (std::int32_t half = group / 2; half > 0; half /= 2)
          halve(fold, lanes, half, rows.length);
      }
      in_vectors(rows.length, [&](std::int64_t j) {
        if constexpr (requires { &F::close; }) {
          states.set(first + j, fold.close(lanes.get(j), pivot_at(pivots, j), rows.count));
        } else {
          states.set(first + j, lanes.get(j));
        }
      });
    }
  }

  /// Repeats the columns' pivots for all their lanes.
  static HWY_INLINE void spread(Element* pivots, std::int64_t columns, std::int32_t group) {
    if (columns == 1) {
      const Element pivot = pivots[0];
      in_vectors(group, [&](std::int64_t j) { pivots[j] = pivot; });
      return;
    }
    for (std::int64_t done = columns; done < group * columns; done *= 2) {
      std::copy_n(pivots, done, pivots + done);
    }
  }

  static HWY_FLATTEN HWY_NOINLINE void fold_matrix(const F& fold, const Planes<State> states,
                                                   std::int64_t first, const Rows& rows) {
    std::int32_t group = 1;
    if (rows.row_stride == rows.length * std::int64_t{sizeof(Element)}) {
      while (group * rows.length < wide && 8 * group <= rows.count) group *= 2;
    }
    fold_columns<0>(fold, states, first, rows, group);
  }

  static void across(const void* fold, void* states, const Rows& rows) {
    fold_matrix(*static_cast<const F*>(fold), {states, rows.length}, 0, rows);
  }

  /// A row is a matrix of one column.
  static HWY_FLATTEN void along(const void* opaque, void* block, const Rows& given) {
    const F fold = *static_cast<const F*>(opaque);
    const Rows rows = given;
    const Planes<State> states(block, rows.count);
    const std::int64_t quarter = rows.count / 4;
    for (std::int64_t i = 0; i < rows.count; ++i) {
      const std::int64_t index = i < 4 * quarter ? i % 4 * quarter + i / 4 : i;
      const Rows column{rows.row<std::byte>(index), sizeof(Element), rows.length, 1, rows.ahead};
      if (rows.length < 8 * wide) {
        fold_columns<per_line>(fold, states, index, column);
      } else {
        fold_matrix(*static_cast<const F*>(opaque), states, index, Rows{column});
      }
    }
  }

  static HWY_FLATTEN void merge(const void* opaque, void* block, const void* later_block,
                                std::int64_t count, Terms terms) {
    const F fold = *static_cast<const F*>(opaque);
    const Planes<State> states(block, count);
    const Planes<State> later(const_cast<void*>(later_block), count);
    in_vectors(count, [&](std::int64_t j) {
      if constexpr (requires { &F::merge; }) {
        states.set(j, fold.merge(states.get(j), later.get(j), terms));
      } else {
        states.set(j, fold.combine(states.get(j), later.get(j)));
      }
    });
  }

  static HWY_FLATTEN void finish(const void* opaque, void* block, std::int64_t count,
                                 std::int64_t terms) {
    if constexpr (requires { &F::finish; }) {
      const F fold = *static_cast<const F*>(opaque);
      const Planes<State> states(block, count);
      in_vectors(count,
                 [&](std::int64_t j) { states.first[j] = fold.finish(states.get(j), terms); });
    }
  }
};

/// The reducer of a fold that has no parameters.
template <class F>
Reducer reducer_of(DType element, DType result) {
  static constexpr F fold{};
  return Folds<F>::reducer(fold, element, result);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
