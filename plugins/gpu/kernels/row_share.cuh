// RowShare: one thread's part in the work of a team on a row.
#pragma once

#include "dialect/math.cuh"
#include "dialect/threads.cuh"
#include "kernels/rows_parameters.cuh"
#include "kernels/vectors.cuh"

namespace tenon::gpu {

/// A thread takes packs of `width` neighbouring columns. It holds `packs` of them in registers, or
/// if that is 0 reads them again for each pass. All threads of the block must make the same calls.
template <class Number, int width, int packs>
class RowShare {
 public:
  using Pack = Vector<Number, width>;

  /// A row that is read where it lies. Without an address, all its elements are `otherwise`.
  template <class T>
  struct InMemory {
    const T* data;
    Number otherwise;

    TENON_DEVICE Pack pack(int /*number*/, int64 column) const {
      Vector<T, width> given = {};
      if (data != nullptr) given = load_vector<T, width>(data + column);
      Pack result;
      TENON_UNROLL
      for (int i = 0; i < width; ++i)
        result[i] = data != nullptr ? cast<Number>(given[i]) : otherwise;
      return result;
    }
  };

  struct InRegisters {
    Pack held[packs == 0 ? 1 : packs];

    TENON_DEVICE Pack pack(int number, int64 /*column*/) const { return held[number]; }
  };

  /// A team past the last row gets an empty one, as its block still needs it at the barriers.
  TENON_DEVICE RowShare(const RowJob& job, int64 row)
      : start_(row < job.count ? row * job.length : 0),
        length_(row < job.count ? job.length : 0),
        team_(static_cast<int>(job.team)) {}

  /// This team's row of a tensor.
  template <class T>
  TENON_DEVICE auto read(const void* tensor) const {
    const InMemory<T> row{static_cast<const T*>(tensor) + start_, 0};
    if constexpr (packs == 0) {
      return row;
    } else {
      InRegisters copy;
      for_each_pack(
          [&](int number, int64 column, bool) { copy.held[number] = row.pack(number, column); });
      return copy;
    }
  }

  /// Of `term(elements...)` for each column. Every thread of the team gets the same result, so
  /// `combine` must be commutative, and leave `value` as it is if it gets that twice.
  template <class Combine, class Term, class... Inputs>
  TENON_DEVICE Number fold(Number value, Combine combine, Term term,
                           const Inputs&... inputs) const {
    const Number neutral = value;
    for_each_pack([&](int number, int64 column, bool exists) {
      const Pack terms = map(term, inputs.pack(number, column)...);
      Number own = terms[0];
      TENON_UNROLL
      for (int i = 1; i < width; ++i) own = combine(own, terms[i]);
      value = combine(value, exists ? own : neutral);
    });
    for (int distance = 1; distance < team_ && distance < warp_size; distance *= 2) {
      value = combine(value, shuffle(value, lane_index() ^ distance));
    }
    if (team_ <= warp_size) return value;
    Number* const of_warps = exchange();
    if (lane_index() == 0) of_warps[thread_index() / warp_size] = value;
    barrier();
    const int first = (thread_index() & -team_) / warp_size;
    value = of_warps[first];
    for (int i = 1; i < team_ / warp_size; ++i) value = combine(value, of_warps[first + i]);
    barrier();
    return value;
  }

  template <class Term, class... Inputs>
  TENON_DEVICE Number sum(Term term, const Inputs&... inputs) const {
    return fold(0, [](Number a, Number b) { return a + b; }, term, inputs...);
  }

  /// It passes over NaN.
  template <class Term, class Input>
  TENON_DEVICE Number largest(Term term, const Input& input) const {
    return fold(-infinity<Number>(), [](Number a, Number b) { return fmax(a, b); }, term, input);
  }

  /// Writes `result(elements...)` for each column into this team's row of a tensor.
  template <class T, class Result, class... Inputs>
  TENON_DEVICE void write(void* tensor, Result result, const Inputs&... inputs) const {
    for_each_pack([&](int number, int64 column, bool exists) {
      const Pack numbers = map(result, inputs.pack(number, column)...);
      Vector<T, width> rounded;
      TENON_UNROLL
      for (int i = 0; i < width; ++i) rounded[i] = cast<T>(numbers[i]);
      if (exists) store_vector(static_cast<T*>(tensor) + start_ + column, rounded);
    });
  }

 private:
  static TENON_DEVICE Number* exchange() {
    TENON_SHARED Number of_warps[largest_row_team / warp_size];
    return of_warps;
  }

  template <class Function, class... Packs>
  static TENON_DEVICE Pack map(const Function& function, const Packs&... inputs) {
    Pack result;
    TENON_UNROLL
    for (int i = 0; i < width; ++i) result[i] = function(inputs[i]...);
    return result;
  }

  /// Calls `visit(number, column, exists)`. A pack past the row's end has the first one's column,
  /// which spares the loads a branch, and lets the compiler share terms between the passes.
  template <class Visit>
  TENON_DEVICE void for_each_pack(const Visit& visit) const {
    const int first = (thread_index() & (team_ - 1)) * width;
    if constexpr (packs == 0) {
      for (int64 column = first; column < length_; column += team_ * width) visit(0, column, true);
    } else {
      TENON_UNROLL
      for (int number = 0; number < packs; ++number) {
        const int column = first + number * team_ * width;
        const bool exists = column < static_cast<int>(length_);
        visit(number, exists ? column : 0, exists);
      }
    }
  }

  int64 start_;
  int64 length_;
  int team_;
};

/// Calls `body(share)` for each row of this thread's team.
template <class Share, class Body>
TENON_DEVICE void for_each_row(const RowJob& job, const Body& body) {
  const int team = static_cast<int>(job.team);
  const int teams = block_size() / team;
  for (int64 first = block_index() * teams; first < job.count; first += block_count() * teams) {
    body(Share(job, first + thread_index() / team));
  }
}

}  // namespace tenon::gpu
