// The reductions and the statistics: which fold each op takes, and with what settings.
#include <cstdlib>
#include <limits>
#include <tenon/plugin/attributes.hpp>

#include "kernels/reduce.hpp"

namespace tenon::gpu {
namespace {

namespace folds {
constexpr Fold sum{"sums.cuh", "Sum"};
constexpr Fold integer_sum{"sums.cuh", "IntegerSum"};
constexpr Fold integer_mean{.header = "sums.cuh", .name = "IntegerMean", .is_heavy = true};
constexpr Fold count{"sums.cuh", "Count"};
constexpr Fold product{.header = "products.cuh", .name = "Product", .is_heavy = true};
constexpr Fold extreme{"extremes.cuh", "Extreme"};
constexpr Fold position{.header = "extremes.cuh", .name = "Position", .is_ordered = true};
constexpr Fold variance{.header = "statistics.cuh", .name = "Variance", .is_heavy = true};
constexpr Fold logsumexp{.header = "statistics.cuh", .name = "LogSumExp", .is_heavy = true};
}  // namespace folds

DType input_dtype(const TenonCall& call) { return DType{call.inputs[0]->dtype}; }
DType output_dtype(const TenonCall& call) { return DType{call.outputs[0]->dtype}; }

FoldSettings settings_for(const TenonCall& call, bool wants_smallest = false) {
  return {term_count(call), 1, wants_smallest, false};
}

/// A bool result is the largest or the smallest of the terms as bools, whatever the op.
template <const Fold& fold, bool wants_smallest = false>
bool run(Gpu& gpu, TenonCall& call) {
  return reduce(gpu, call, output_dtype(call) == DType::bool_ ? folds::count : fold,
                settings_for(call, wants_smallest));
}

bool run_sum(Gpu& gpu, TenonCall& call) {
  if (input_dtype(call) == DType::bool_) return run<folds::count>(gpu, call);
  return dtypes::inexact.contains(output_dtype(call)) ? run<folds::sum>(gpu, call)
                                                      : run<folds::integer_sum>(gpu, call);
}

/// Whether row-major order would take a single element from each cache line of a large tensor.
bool is_transposed(const TenonTensor& x) {
  if (x.count < 1 << 16) return false;
  const Axes<1> all = axes_of(x);
  const auto axes = all.axes();
  return axes.size() > 1 && axes[0].size >= 16 && std::abs(axes[0].strides[0]) >= 64;
}

template <bool wants_smallest>
bool run_position(Gpu& gpu, TenonCall& call) {
  // The op's definition goes line by line, and so can follow memory.
  if (attribute_of(call, "axis").kind == TENON_KIND_NONE && is_transposed(*call.inputs[0]))
    return false;
  return run<folds::position, wants_smallest>(gpu, call);
}

bool run_mean(Gpu& gpu, TenonCall& call) {
  FoldSettings settings = settings_for(call);
  settings.divisor = static_cast<double>(settings.terms);
  const bool is_inexact = dtypes::inexact.contains(input_dtype(call));
  return reduce(gpu, call, is_inexact ? folds::sum : folds::integer_mean, settings);
}

template <bool takes_root>
bool run_spread(Gpu& gpu, TenonCall& call) {
  FoldSettings settings = settings_for(call);
  const double freedom =
      static_cast<double>(settings.terms) - attribute_of(call, "correction").as.real;
  settings.divisor = freedom > 0 ? freedom : std::numeric_limits<double>::quiet_NaN();
  settings.takes_root = takes_root;
  return reduce(gpu, call, folds::variance, settings);
}

}  // namespace

void register_reductions(const Registration& registration) {
  const KernelOptions any{.takes_program = true};
  registration.kernel("sum", run_sum, any);
  registration.kernel("prod", run<folds::product, true>, any);
  registration.kernel("count_nonzero", run<folds::count>, any);
  registration.kernel("any", run<folds::count>, any);
  registration.kernel("all", run<folds::count, true>, any);
  registration.kernel("mean", run_mean, any);

  const KernelOptions real{.dtypes = dtypes::integer | dtypes::floating | DType::bool_,
                           .takes_program = true};
  registration.kernel("max", run<folds::extreme>, real);
  registration.kernel("min", run<folds::extreme, true>, real);
  registration.kernel("argmax", run_position<false>, real);
  registration.kernel("argmin", run_position<true>, real);
  registration.kernel("var", run_spread<false>, real);
  registration.kernel("std", run_spread<true>, real);
  registration.kernel("logsumexp", run<folds::logsumexp>, real);
}

}  // namespace tenon::gpu
