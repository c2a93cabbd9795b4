// The folds that add: sum, mean, count_nonzero, any and all.
#pragma once

#include "kernels/folds/batch.cuh"

namespace tenon::gpu {

/// A sum, and what rounding has taken from it (Knuth's two-sum).
template <class T>
struct Compensated {
  T sum;
  T error;

  Compensated() = default;
  /// Unlike +0, -0 changes no number, so the compiler can drop its addition.
  TENON_DEVICE Compensated(T value, T lost = -T{0}) : sum(value), error(lost) {}

  friend TENON_DEVICE Compensated operator+(Compensated a, Compensated b) {
    const T sum = a.sum + b.sum;
    const T from_b = sum - a.sum;
    return {sum, (a.error + b.error) + ((a.sum - (sum - from_b)) + (b.sum - from_b))};
  }
};

/// Adds up the terms as Operands, and divides.
template <class In, class Out, class Operand = Out>
struct Sum {
  using Element = In;
  using Result = Out;
  using Real = RealOf<Operand>;
  using Total = Conditional<is_same<Real, double>, Compensated<double>, double>;
  static constexpr int parts = is_complex<Operand> ? 2 : 1;
  struct State {
    Total totals[parts];
  };

  static TENON_DEVICE State identity() { return {}; }

  template <class Terms>
  static TENON_DEVICE State add(State state, const Terms& batch, const FoldSettings&) {
    if constexpr (is_complex<Operand>) {
      return merge(state, {{total(batch, [](In z) { return cast<Operand>(z).real(); }),
                            total(batch, [](In z) { return cast<Operand>(z).imag(); })}});
    } else {
      return merge(state, {{total(batch, [](In x) { return cast<Operand>(x); })}});
    }
  }

  static TENON_DEVICE State merge(State a, State b) {
    TENON_UNROLL
    for (int i = 0; i < parts; ++i) a.totals[i] = a.totals[i] + b.totals[i];
    return a;
  }

  static TENON_DEVICE Out finish(State state, const FoldSettings& settings) {
    const auto quotient = [&](Total total) {
      return settings.divisor == 1 ? rounded(total) : rounded(total) / settings.divisor;
    };
    if constexpr (is_complex<Operand>) {
      return cast<Out>(complex128(quotient(state.totals[0]), quotient(state.totals[1])));
    } else {
      return cast<Out>(quotient(state.totals[0]));
    }
  }

 private:
  template <class Terms, class Part>
  static TENON_DEVICE Total total(const Terms& batch, const Part& part) {
    if constexpr (is_same<Operand, double> && sizeof(In) <= 4 && !is_floating<In>) {
      using Exact = Conditional<sizeof(In) == 4, int64, int32>;
      return static_cast<double>(batch.sum([](In x) { return cast<Exact>(x); }));
    } else {
      // Floats do the work, with twice the digits of a term, unless they overflow.
      if constexpr (is_half<Real>) {
        const float sum = batch.sum([&](In x) { return cast<float>(part(x)); });
        if (is_bounded(sum)) return sum;
      } else if constexpr (is_same<Real, float>) {
        const auto pair = batch.sum([&](In x) { return Compensated<float>{part(x)}; });
        if (is_bounded(pair.sum + pair.error)) return static_cast<double>(pair.sum) + pair.error;
      }
      return batch.sum([&](In x) { return cast<double>(part(x)); });
    }
  }

  static TENON_DEVICE double rounded(double total) { return total; }
  static TENON_DEVICE double rounded(Compensated<double> total) {
    return is_bounded(total.error) ? total.sum + total.error : total.sum;
  }
};

/// Integers go straight to doubles, whatever the result's dtype.
template <class In, class Out>
using IntegerMean = Sum<In, Out, double>;

/// What the folds share whose state is an integer that wraps.
template <class In, class Out>
struct Tally {
  using Element = In;
  using Result = Out;
  using State = uint64;

  static TENON_DEVICE State identity() { return 0; }
  static TENON_DEVICE State merge(State a, State b) { return a + b; }
  static TENON_DEVICE Out finish(State total, const FoldSettings&) { return cast<Out>(total); }
};

template <class In, class Out>
struct IntegerSum : Tally<In, Out> {
  template <class Terms>
  static TENON_DEVICE uint64 add(uint64 total, const Terms& batch, const FoldSettings&) {
    if constexpr (is_integer<In> && sizeof(In) <= 2) {
      return total + static_cast<uint64>(batch.sum([](In x) { return int32{x}; }));
    } else {
      return total + batch.sum([](In x) { return static_cast<uint64>(cast<Out>(x)); });
    }
  }
};

/// Counts the terms that are not zero. As a bool, the smallest term says whether all are true, and
/// the largest whether any is.
template <class In, class Out>
struct Count : Tally<In, Out> {
  template <class Terms>
  static TENON_DEVICE uint64 add(uint64 count, const Terms& batch, const FoldSettings&) {
    return count + batch.sum([](In x) { return cast<bool>(x) ? 1U : 0U; });
  }

  static TENON_DEVICE Out finish(uint64 count, const FoldSettings& settings) {
    if constexpr (is_bool<Out>) {
      if (settings.wants_smallest) return count == static_cast<uint64>(settings.terms);
    }
    return cast<Out>(count);
  }
};

}  // namespace tenon::gpu
