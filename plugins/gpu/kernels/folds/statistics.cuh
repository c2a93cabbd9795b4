// The folds of var, std and logsumexp, which each read their terms once.
#pragma once

#include "dialect/math.cuh"
#include "kernels/folds/batch.cuh"

namespace tenon::gpu {

/// Float, if that holds every term and has the digits of the result.
template <class In, class Out>
using Working =
    Conditional<(sizeof(In) <= 2 || is_same<In, float>) && !is_same<Out, double>, float, double>;

/// The sums of the terms' distances from a pivot, and of their squares.
template <class T>
struct Distances {
  T sum;
  T squares;

  friend TENON_DEVICE Distances operator+(Distances a, Distances b) {
    return {a.sum + b.sum, a.squares + b.squares};
  }
};

/// The squares lose no digits while the pivot is near the mean. It need not be the mean, so nothing
/// is divided before the end, and a mean that is large beside the spread is never rounded.
template <class In, class Out>
struct Variance {
  using Element = In;
  using Result = Out;
  using Real = Working<In, Out>;
  struct State {
    double count;
    double pivot;
    Distances<double> distances;
  };

  static TENON_DEVICE State identity() { return {}; }

  template <class Terms>
  static TENON_DEVICE State add(State state, const Terms& batch, const FoldSettings& settings) {
    const double count = batch.size();
    if constexpr (is_same<Real, double>) {
      const double pivot = centre(batch);
      return merge(state, {count, pivot, measure(batch, pivot)});
    } else {
      // A thread has so few terms that doubles can spare the digits for any of them as its pivot.
      if (state.count == 0) state.pivot = cast<double>(batch.terms[0]);
      state.count += count;
      // The errors of floats average out over many terms, if the squares are within their range.
      if (settings.terms >= 256) {
        const float pivot = centre(batch);
        const Distances<float> near = measure(batch, pivot);
        if (near.squares > 0x1p-80F && is_bounded(near.squares)) {
          const State own{count, pivot, {near.sum, near.squares}};
          return {state.count, state.pivot, state.distances + about(own, state.pivot)};
        }
      }
      return {state.count, state.pivot, state.distances + measure(batch, state.pivot)};
    }
  }

  static TENON_DEVICE State merge(State a, State b) {
    if (a.count == 0) return b;
    if (b.count == 0) return a;
    const double count = a.count + b.count;
    const double excess = a.distances.sum + b.distances.sum + b.count * (b.pivot - a.pivot);
    const double pivot = a.pivot + excess * (1 / static_cast<float>(count));
    return {count, pivot, about(a, pivot) + about(b, pivot)};
  }

  static TENON_DEVICE Out finish(State state, const FoldSettings& settings) {
    const double sum = state.distances.sum;
    double squares = state.distances.squares - sum * (sum / state.count);
    if (squares < 0) squares = 0;
    // Only a term that is not finite makes a NaN of squares that have overflowed.
    if (is_bounded(sum) && !is_bounded(state.distances.squares)) {
      squares = infinity<double>();
    }
    const double variance = squares / settings.divisor;
    return cast<Out>(settings.takes_root ? sqrt(variance) : variance);
  }

 private:
  /// Near the mean, and exact for equal terms.
  template <class Terms>
  static TENON_DEVICE Real centre(const Terms& batch) {
    const auto first = cast<Real>(batch.terms[0]);
    const Real excess = batch.sum([&](In x) { return cast<Real>(x) - first; });
    return first + excess * (1 / static_cast<float>(batch.size()));
  }

  template <class Terms, class T>
  static TENON_DEVICE Distances<T> measure(const Terms& batch, T pivot) {
    return batch.sum([&](In x) {
      const T distance = cast<T>(x) - pivot;
      return Distances<T>{distance, distance * distance};
    });
  }

  static TENON_DEVICE Distances<double> about(State state, double pivot) {
    const double gap = state.pivot - pivot;
    const double sum = state.distances.sum + state.count * gap;
    return {sum, state.distances.squares + gap * (state.distances.sum + sum)};
  }
};

template <class In, class Out>
struct LogSumExp {
  using Element = In;
  using Result = Out;
  using Real = Working<In, Out>;
  /// The sum of e^(x - top), which any NaN reaches.
  struct State {
    double sum;
    Real top;
  };

  static TENON_DEVICE State identity() { return {0, -infinity<Real>()}; }

  template <class Terms>
  static TENON_DEVICE State add(State state, const Terms& batch, const FoldSettings&) {
    const Real top = batch.largest([](In x) { return cast<Real>(x); });
    return merge(state, {batch.sum([&](In x) { return share(cast<Real>(x), top); }), top});
  }

  /// The top only rises in large steps, so that the errors of rescaling fade instead of adding up.
  static TENON_DEVICE State merge(State a, State b) {
    const bool rises = b.top - a.top > 1;
    const State high = rises ? b : a;
    const State low = rises ? a : b;
    return {high.sum + low.sum * share(low.top, high.top), high.top};
  }

  static TENON_DEVICE Out finish(State state, const FoldSettings&) {
    return cast<Out>(log(state.sum) + state.top);
  }

 private:
  /// It is 1 also if both are infinite.
  static TENON_DEVICE Real share(Real x, Real top) { return exp(x == top ? 0 : x - top); }
};

}  // namespace tenon::gpu
