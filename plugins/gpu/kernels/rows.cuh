// softmax, log_softmax and layer_norm. A team of threads reads its row several times, but all
// except the first from the cache.
#pragma once

#include "dialect/math.cuh"
#include "dialect/numbers.cuh"
#include "dialect/threads.cuh"
#include "kernels/rows_parameters.cuh"

namespace tenon::gpu {

/// One thread's columns of a row. All threads of the block must make the same calls.
template <class T>
struct RowShare {
  using Number = Computed<T>;

  T* output;
  const T* input;
  int64 length;
  int team;

  /// Every thread of the team gets the same result. `combine` must be commutative.
  template <class Term, class Combine>
  TENON_DEVICE Number fold(Number value, Term term, Combine combine) const {
    TENON_SHARED Number exchange[row_threads];
    for (int64 i = thread_index() % team; i < length; i += team) {
      value = combine(value, term(cast<Number>(input[i])));
    }
    for (int distance = 1; distance < team; distance *= 2) {
      if (distance < warp_size) {
        value = combine(value, shuffle(value, lane_index() ^ distance));
      } else {
        exchange[thread_index()] = value;
        barrier();
        value = combine(value, exchange[thread_index() ^ distance]);
        barrier();
      }
    }
    return value;
  }

  template <class Term>
  TENON_DEVICE Number sum(Term term) const {
    return fold(0, term, [](Number a, Number b) { return a + b; });
  }

  /// `result` takes an element and its column.
  template <class Result>
  TENON_DEVICE void fill(Result result) const {
    for (int64 i = thread_index() % team; i < length; i += team) {
      output[i] = cast<T>(result(cast<Number>(input[i]), i));
    }
  }
};

/// A team past the last row gets an empty one, as its block still needs it at the barriers.
template <class T, class Body>
TENON_DEVICE void for_each_row(const Rows& rows, Body body) {
  const int team = static_cast<int>(rows.team);
  const int teams = row_threads / team;
  for (int64 first = block_index() * teams; first < rows.count; first += block_count() * teams) {
    const int64 row = first + thread_index() / team;
    const int64 length = row < rows.count ? rows.length : 0;
    body(RowShare<T>{static_cast<T*>(rows.output) + row * length,
                     static_cast<const T*>(rows.input) + row * length, length, team});
  }
}

/// A NaN that the maximum misses still reaches the sum.
template <class T, int gives_logarithms>
TENON_DEVICE void softmax(const Rows& rows) {
  using Number = Computed<T>;
  for_each_row<T>(rows, [](const RowShare<T>& row) {
    const Number peak = row.fold(
        -infinity<Number>(), [](Number x) { return x; },
        [](Number a, Number b) { return fmax(a, b); });
    if constexpr (gives_logarithms != 0) {
      // The 1 of a peak stays out of the sum, which it would swamp.
      const Number peaks = row.sum([=](Number x) { return Number(x - peak == 0 ? 1 : 0); });
      const Number others = row.sum([=](Number x) { return x - peak == 0 ? 0 : exp(x - peak); });
      row.fill(
          [peak, rest = log1p(others + (peaks - 1))](Number x, int64) { return x - peak - rest; });
    } else {
      const Number total = row.sum([=](Number x) { return exp(x - peak); });
      row.fill([peak, share = 1 / total](Number x, int64) { return exp(x - peak) * share; });
    }
  });
}

/// The first mean is rough, and that of the distances from it makes up for its rounding.
template <class T, class Parameter>
TENON_DEVICE void layer_norm(const Rows& rows) {
  using Number = Computed<T>;
  const auto share = static_cast<Number>(1 / static_cast<double>(rows.length));
  const auto parameter = [](const void* values, int64 i, Number otherwise) {
    return values != nullptr ? cast<Number>(static_cast<const Parameter*>(values)[i]) : otherwise;
  };
  for_each_row<T>(rows, [&](const RowShare<T>& row) {
    const Number peak = row.fold(
        0, [](Number x) { return x < 0 ? -x : x; }, [](Number a, Number b) { return fmax(a, b); });
    // Where squares could overflow, the row shrinks, and eps with it, but not to 0.
    constexpr auto vast = static_cast<Number>(sizeof(Number) == 4 ? 0x1p48 : 0x1p400);
    constexpr auto shrunk = static_cast<Number>(sizeof(Number) == 4 ? 0x1p-80 : 0x1p-600);
    constexpr auto least = static_cast<Number>(sizeof(Number) == 4 ? 0x1p-140 : 0x1p-1000);
    const Number unit = peak > vast ? shrunk : 1;
    const Number eps = static_cast<Number>(rows.eps) * unit * unit + (peak > vast ? least : 0);
    const Number rough = row.sum([=](Number x) { return x * unit * share; });
    const Number rest = row.sum([=](Number x) { return x * unit - rough; }) * share;
    const auto distance = [=](Number x) { return x * unit - rough - rest; };
    const Number squares = row.sum([=](Number x) { return distance(x) * distance(x); });
    const Number scale = 1 / sqrt(squares * share + eps);
    row.fill([&](Number x, int64 i) {
      return fma(distance(x) * scale, parameter(rows.weight, i, 1), parameter(rows.bias, i, 0));
    });
  });
}

}  // namespace tenon::gpu
