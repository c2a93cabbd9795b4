// sum and all, on the reduction engine.
#include <bitset>
#include <cstdint>
#include <span>

#include "engine/reduction.hpp"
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
struct Sum {
  using Element = T;
  using State = Total;
  static constexpr State identity = 0;
  static State lift(Element x) { return x; }
  static State combine(State a, State b) { return a + b; }
};

template <class T>
struct ComplexSum {
  using Element = Complex<T>;
  using State = Complex<double>;
  static constexpr State identity{};
  static State lift(Element z) { return {z.re, z.im}; }
  static State combine(State a, State b) { return {a.re + b.re, a.im + b.im}; }
};

struct All {
  using Element = Bool;
  using State = std::uint8_t;
  static constexpr State identity = 1;
  static State lift(Element x) { return is_true(x) ? 1 : 0; }
  static State combine(State a, State b) { return a & b; }
};

/// The axes that a call's first attribute names. The op's shape rule has checked them.
std::bitset<max_rank> reduced_axes(const TenonCall& call) {
  std::bitset<max_rank> axes;
  const TenonValue& axis = call.attributes[0];
  if (axis.kind == TENON_KIND_NONE) return axes.set();
  for (const std::int64_t index : std::span(axis.as.integers.data, axis.as.integers.count)) {
    axes[index < 0 ? index + call.inputs[0]->rank : index] = true;
  }
  return axes;
}

/// Runs a fold whose states are elements of `total`.
template <class Fold>
TenonError* run_fold(void* state, const TenonCall& call, DType element, DType total) {
  return guard([&] {
    const Target target = *static_cast<const Target*>(state);
    const DType result{call.outputs[0]->dtype};
    reduce(target, {.input = *call.inputs[0],
                    .output = *call.outputs[0],
                    .axes = reduced_axes(call),
                    .operand = result,
                    .reducer = Folds<Fold>::reducer(element),
                    .finish = cast_function(target, result, total)});
  });
}

/// Totals have 64-bit parts, and are rounded or wrapped once, at the end.
TenonError* sum(void* state, TenonCall* call) {
  using enum DType;
  using IntegerSum = Sum<std::uint64_t, std::uint64_t>;
  switch (DType{call->outputs[0]->dtype}) {
    case float16:
    case bfloat16:
    case float32: return run_fold<Sum<float, double>>(state, *call, float32, float64);
    case float64: return run_fold<Sum<double, double>>(state, *call, float64, float64);
    case complex64: return run_fold<ComplexSum<float>>(state, *call, complex64, complex128);
    case complex128: return run_fold<ComplexSum<double>>(state, *call, complex128, complex128);
    case uint64: return run_fold<IntegerSum>(state, *call, uint64, uint64);
    default: return run_fold<IntegerSum>(state, *call, int64, int64);
  }
}

TenonError* all(void* state, TenonCall* call) {
  return run_fold<All>(state, *call, DType::bool_, DType::bool_);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void tenon::cpu::register_reductions(TenonRegistry* registry, Target target) {
  register_kernel(registry, "sum", target, TENON_FOR_TARGET(target, sum));
  register_kernel(registry, "all", target, TENON_FOR_TARGET(target, all));
}
#endif
