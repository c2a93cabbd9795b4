// mean, var and std, on the reduction engine.
#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>

#include "kernels/kernels.hpp"
#include "kernels/reductions.hpp"

#define HWY_TARGET_INCLUDE "kernels/statistics.cpp"
#include "vector/each_target.hpp"
// This is compiled for each target too.
#include "kernels/folds.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// The sums of (x - pivot)^2 and of x - pivot.
using Sums = Pair<double, double>;

/// The sum of (x - mean)^2, and the mean as an offset and a pivot. Rounded to one number, a large
/// mean would lose the digits in which it differs from another leaf's.
template <class T>
using Moments = Pair<double, Pair<double, T>>;

/// With one of the n terms as the pivot, the squares are at most n + 1 times those about the mean.
/// Doubles have the digits to spare for a leaf of floats. A leaf of doubles, which is in the cache
/// by then, is folded again about its mean.
template <class T>
struct Variance : Fold<T, Sums, Moments<T>> {
  static constexpr int pivots = std::same_as<T, float> ? 1 : 2;
  static constexpr Sums identity{0, 0};

  static Sums lift(T x, typename Variance::Place place) {
    const double distance = static_cast<double>(x) - place.pivot;
    return {distance * distance, distance};
  }
  static Sums combine(Sums a, Sums b) { return {a.first + b.first, a.second + b.second}; }
  static Moments<T> close(Sums sums, T pivot, std::int64_t terms) {
    const double offset = sums.second * (1 / static_cast<double>(terms));
    const double excess = sums.second * offset;
    // Squares of doubles may overflow, and then stay infinite. An infinite term has made them NaN.
    const bool overflows = pivots > 1 && excess == std::numeric_limits<double>::infinity();
    return {sums.first - (overflows ? 0 : excess), {offset, pivot}};
  }
  static T pivot(Moments<T> state) {
    return static_cast<T>(state.second.first + state.second.second);
  }
  static Moments<T> merge(Moments<T> a, Moments<T> b, Terms terms) {
    const auto earlier = static_cast<double>(terms.earlier);
    const auto later = static_cast<double>(terms.later);
    const double gap = (static_cast<double>(b.second.second) - a.second.second) +
                       (b.second.first - a.second.first);
    const double step = gap * (later / (earlier + later));
    return {a.first + b.first + gap * step * earlier, {a.second.first + step, a.second.second}};
  }
};

/// Divides the first `count` doubles.
void divide(double* values, std::int64_t count, double divisor) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) values[i] /= divisor;
}

template <int parts>
void finish_mean(const void* /*fold*/, void* states, std::int64_t count, std::int64_t terms) {
  divide(static_cast<double*>(states), parts * count, static_cast<double>(terms));
}

/// Integers go straight to doubles, whatever the result's dtype.
DType operand_of(const TenonCall& call) {
  const DType dtype{call.inputs[0]->dtype};
  return dtypes::inexact.contains(dtype) ? dtype : DType::float64;
}

TenonError* mean(void* state, TenonCall* call) {
  const DType operand = operand_of(*call);
  Reducer reducer = sum_reducer(*static_cast<const Target*>(state), operand);
  reducer.finish = dtypes::complex.contains(operand) ? finish_mean<2> : finish_mean<1>;
  return run_reducer(state, *call, operand, reducer);
}

template <class T>
struct Spread : Variance<T> {
  static void finish_all(const void* opaque, void* states, std::int64_t count, std::int64_t terms) {
    const auto& fold = *static_cast<const Spread*>(opaque);
    auto* values = static_cast<double*>(states);
    const double freedom = static_cast<double>(terms) - fold.correction;
    divide(values, count, freedom > 0 ? freedom : std::numeric_limits<double>::quiet_NaN());
    if (!fold.takes_root) return;
    const hn::ScalableTag<double> whole;
    const hn::CappedTag<double, 1> lane;
    constexpr std::int64_t width = hn::MaxLanes(whole);
    std::int64_t i = 0;
    for (; i + width <= count; i += width)
      StoreU(Sqrt(LoadU(whole, values + i)), whole, values + i);
    for (; i < count; ++i) StoreU(Sqrt(LoadU(lane, values + i)), lane, values + i);
  }

  double correction;
  bool takes_root;
};

template <class T>
TenonError* run_spread(void* state, const TenonCall& call, bool takes_root) {
  const Spread<T> fold{{}, call.attributes[1].as.real, takes_root};
  Reducer reducer = Folds<Spread<T>>::reducer(fold, dtype_of<T>, DType::float64);
  reducer.finish = Spread<T>::finish_all;
  return run_reducer(state, call, operand_of(call), reducer);
}

template <bool takes_root>
TenonError* spread(void* state, TenonCall* call) {
  return operand_of(*call) == DType::float64 ? run_spread<double>(state, *call, takes_root)
                                             : run_spread<float>(state, *call, takes_root);
}

void add_statistics(TenonRegistry* registry, Target target) {
  const KernelOptions real{.dtypes = DTypeSet(dtypes::all.bits() & ~dtypes::complex.bits())};
  register_kernel(registry, "mean", target, mean);
  register_kernel(registry, "var", target, spread<false>, real);
  register_kernel(registry, "std", target, spread<true>, real);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void tenon::cpu::register_statistics(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_statistics)(registry, target);
}
#endif
