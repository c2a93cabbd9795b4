// Checks an op's derivatives on its samples: its gradient against differences, at first and second
// order, and its tangents against its gradient.
#include <algorithm>
#include <tenon/check_gradient.hpp>
#include <tenon/tenon.hpp>

#include "checks.hpp"
#include "samples.hpp"

namespace tenon::cli {
namespace {

bool has_single_precision(const Tensors& tensors) {
  return std::ranges::any_of(
      tensors, [](const Tensor& x) { return real_dtype(x.dtype()) == DType::float32; });
}

void compare_with_differences(const Function& function, const Tensors& inputs) {
  try {
    check_gradient(function, inputs, {.order = 2});
  } catch (const Error& error) {
    // Near a pole, single precision allows no step at which differences have three digits.
    if (error.code() != ErrorCode::gradient || !has_single_precision(inputs)) throw;
    check_gradient(function, inputs, {.order = 2, .step = 1e-3, .rtol = 2e-2});
  }
}

Tensor random_like(const Tensor& x, std::uint64_t seed) {
  const Values values = random_values(x.dtype(), x.shape(), -1, 1, seed);
  return clone(Guarded({x.runtime(), x.device()}, values, Layout::contiguous).tensor());
}

/// What the least precise of them allows.
double rounding_in(const Tensors& tensors) {
  double rtol = 1e-10;
  for (const Tensor& x : tensors) {
    if (dtypes::inexact.contains(x.dtype()))
      rtol = std::max(rtol, std::pow(finfo(x.dtype()).eps, 0.6));
  }
  return rtol;
}

/// A sum of products, with the size of its terms, in proportion to which it is rounded.
struct InnerProduct {
  void add(const Tensor& a, const Tensor& b) {
    const Tensor terms = real(conj(a) * b).detach();
    value += sum(terms).item<double>();
    size += sum(abs(terms)).item<double>();
  }

  double value = 0;
  double size = 0;
};

/// For any weights w and direction v, w . (J v) must equal (w J) . v.
void compare_modes(const Function& function, const Tensors& inputs, std::size_t first,
                   std::size_t end) {
  Tensors directions(inputs.size());
  Tensors variables = inputs;
  for (std::size_t i = first; i < end; ++i) {
    if (!dtypes::inexact.contains(inputs[i].dtype())) continue;
    directions[i] = random_like(inputs[i], i);
    variables[i] = inputs[i].detach();
    variables[i].set_requires_grad(true);
  }
  const Tensors tangents = jvp(function, inputs, directions).second;
  const Tensors outputs = function(variables);
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    if (!outputs[output].requires_grad()) continue;
    const Tensor weights = random_like(outputs[output], inputs.size() + output);
    InnerProduct forward;
    InnerProduct reverse;
    forward.add(weights, tangents[output]);
    for (std::size_t i = first; i < end; ++i) {
      if (!directions[i].defined()) continue;
      const BackwardOptions options{.gradient = weights, .retain_graph = true};
      reverse.add(grad(outputs[output], {variables[i]}, options).front(), directions[i]);
    }
    const double rtol = std::max(rounding_in(inputs), rounding_in(outputs));
    if (!(std::abs(forward.value - reverse.value) <= rtol * (1 + forward.size + reverse.size))) {
      throw Fault("a derivative of output " + std::to_string(output) + " is " +
                  std::to_string(forward.value) + " in forward mode, but " +
                  std::to_string(reverse.value) + " in reverse mode");
    }
  }
}

bool is_skipped(Row& row, const Op& op) {
  if (op.effects) row.skipped = "equal calls of it may differ";
  if (!op.has_gradient) row.skipped = "it has no rule";
  if (op.name == "detach") row.skipped = "it passes none on, by design";
  return !row.skipped.empty();
}

}  // namespace

void check_gradients(Row& row, const Subject& subject, const Op& op) {
  if (!is_skipped(row, op)) check_samples(row, subject, op, true, compare_with_differences);
}

void check_tangents(Row& row, const Subject& subject, const Op& op) {
  if (is_skipped(row, op)) return;
  check_samples(row, subject, op, true, [](const Function& function, const Tensors& inputs) {
    compare_modes(function, inputs, 0, inputs.size());
    for (std::size_t i = 0; inputs.size() > 1 && i < inputs.size(); ++i)
      compare_modes(function, inputs, i, i + 1);
  });
}

}  // namespace tenon::cli
