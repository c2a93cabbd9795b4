// sum, prod and count_nonzero, on the reduction engine.
#include "kernels/reductions.hpp"

#include <algorithm>
#include <cstdint>
#include <span>

#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

#define HWY_TARGET_INCLUDE "kernels/reductions.cpp"
#include "vector/each_target.hpp"
// This is compiled for each target too.
#include "kernels/folds.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Total>
struct Sum : Fold<T, Total> {
  static constexpr Total identity = 0;
  static Total lift(T x, typename Sum::Place /*place*/) { return x; }
  static Total combine(Total a, Total b) { return a + b; }
};

template <class T>
struct ComplexSum : Fold<Complex<T>, Complex<double>> {
  using Total = Complex<double>;
  static constexpr Total identity{};
  static Total lift(Complex<T> z, typename ComplexSum::Place /*place*/) { return {z.re, z.im}; }
  static Total combine(Total a, Total b) { return plus(a, b); }
};

/// A leaf is too small to overflow a lane.
struct Count : Fold<Bool, std::uint32_t, std::uint64_t> {
  static constexpr Lane identity = 0;
  static Lane lift(Bool x, Place /*place*/) { return is_true(x) ? 1 : 0; }
  static auto combine(auto a, auto b) { return a + b; }
};

struct IntegerProduct : Fold<std::uint64_t, std::uint64_t> {
  static constexpr Lane identity = 1;
  static Lane lift(Element x, Place /*place*/) { return x; }
  static Lane combine(Lane a, Lane b) { return a * b; }
};

/// A number near 1 and a power of two. Plain partial products could overflow where the whole does
/// not, and 0 * 1 * 2 * ... * 1000 would be NaN.
template <class T>
struct Product : Fold<T, Pair<T, std::int64_t>> {
  using Scaled = Pair<T, std::int64_t>;

  static constexpr Scaled identity{one<T>, 0};
  static Scaled lift(T x, typename Product::Place /*place*/) { return normalize(x, 0); }
  static Scaled combine(Scaled a, Scaled b) {
    return normalize(times(a.first, b.first), a.second + b.second);
  }
  static T finish(Scaled product, std::int64_t /*terms*/) {
    const std::int64_t exponent = clamp(product.second, -2044, 2046);
    const std::int64_t half = ((exponent + 2044) >> 1) - 1022;
    return scale(scale(product.first, half), exponent - half);
  }

 private:
  static std::int64_t clamp(std::int64_t x, std::int64_t low, std::int64_t high) {
    const std::int64_t raised = x < low ? low : x;
    return raised > high ? high : raised;
  }

  static std::int64_t exponent_of(double x) {
    return static_cast<std::int64_t>(__builtin_bit_cast(std::uint64_t, x) << 1 >> 53) - 1023;
  }
  static std::int64_t exponent_of(Complex<double> z) {
    return clamp(exponent_of(z.re), exponent_of(z.im), 1024);
  }

  /// 2^exponent must be a normal number.
  static double scale(double x, std::int64_t exponent) {
    return x * __builtin_bit_cast(double, (exponent + 1023) << 52);
  }
  static Complex<double> scale(Complex<double> z, std::int64_t exponent) {
    return {scale(z.re, exponent), scale(z.im, exponent)};
  }

  static Scaled normalize(T x, std::int64_t exponent) {
    const std::int64_t own = clamp(exponent_of(x), -1023, 1022);
    return {scale(x, -own), exponent + own};
  }
};

Reducer sum_reducer(DType operand) {
  using enum DType;
  using IntegerSum = Sum<std::uint64_t, std::uint64_t>;
  switch (operand) {
    case bool_: return reducer_of<Count>(bool_, int64);
    case float16:
    case bfloat16:
    case float32: return reducer_of<Sum<float, double>>(float32, float64);
    case float64: return reducer_of<Sum<double, double>>(float64, float64);
    case complex64: return reducer_of<ComplexSum<float>>(complex64, complex128);
    case complex128: return reducer_of<ComplexSum<double>>(complex128, complex128);
    case uint64: return reducer_of<IntegerSum>(uint64, uint64);
    default: return reducer_of<IntegerSum>(int64, int64);
  }
}

Reducer product_reducer(DType operand) {
  using enum DType;
  if (dtypes::floating.contains(operand)) return reducer_of<Product<double>>(float64, float64);
  if (dtypes::complex.contains(operand)) {
    return reducer_of<Product<Complex<double>>>(complex128, complex128);
  }
  return reducer_of<IntegerProduct>(int64, int64);
}

TenonError* sum(void* state, TenonCall* call) {
  // Every dtype holds 0 and 1, so bools can be counted as they are.
  const bool counts = DType{call->inputs[0]->dtype} == DType::bool_;
  const DType operand = counts ? DType::bool_ : DType{call->outputs[0]->dtype};
  return run_reducer(state, *call, operand, sum_reducer(operand));
}

TenonError* prod(void* state, TenonCall* call) {
  const DType operand{call->outputs[0]->dtype};
  return run_reducer(state, *call, operand, product_reducer(operand));
}

TenonError* count_nonzero(void* state, TenonCall* call) {
  return run_reducer(state, *call, DType::bool_, sum_reducer(DType::bool_));
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

Reduction reduction_of(const TenonCall& call, DType operand) {
  Reduction reduction{*call.inputs[0], *call.outputs[0], {}, operand};
  const TenonValue& axis = call.attributes[0];
  const auto choose = [&](std::int64_t index) {
    reduction.axes[index < 0 ? index + reduction.input.rank : index] = true;
  };
  if (axis.kind == TENON_KIND_NONE) {
    reduction.axes.set();
  } else if (axis.kind == TENON_KIND_INTEGER) {
    choose(axis.as.integer);
  } else {
    std::ranges::for_each(std::span(axis.as.integers.data, axis.as.integers.count), choose);
  }
  return reduction;
}

TenonError* run_reducer(void* state, const TenonCall& call, DType operand, const Reducer& reducer) {
  return guard(
      [&] { reduce(*static_cast<const Target*>(state), reduction_of(call, operand), reducer); });
}

Reducer sum_reducer(Target target, DType operand) {
  return TENON_FOR_TARGET(target, sum_reducer)(operand);
}

void register_reductions(TenonRegistry* registry, Target target) {
  register_kernel(registry, "sum", target, TENON_FOR_TARGET(target, sum));
  register_kernel(registry, "prod", target, TENON_FOR_TARGET(target, prod));
  register_kernel(registry, "count_nonzero", target, TENON_FOR_TARGET(target, count_nonzero));
  register_extremes(registry, target);
}

}  // namespace tenon::cpu
#endif
