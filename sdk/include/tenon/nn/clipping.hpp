// Limiting the gradients of parameters, between a backward pass and an optimizer's step.
#pragma once

#include <set>
#include <tenon/dtype_info.hpp>
#include <tenon/nn/module.hpp>
#include <tenon/ops/linalg.hpp>
#include <tenon/ops/manipulation.hpp>
#include <tenon/ops/operators.hpp>
#include <vector>

namespace tenon::detail {

/// Those that have a gradient, each once.
inline std::vector<Tensor> to_clip(const std::vector<nn::Parameter>& parameters, double limit) {
  if (!(limit >= 0)) {
    throw Error(ErrorCode::invalid_argument,
                "a limit for gradients must be at least 0, not " + std::to_string(limit));
  }
  std::vector<Tensor> leaves;
  std::set<const TenonTensor*> seen;
  for (const nn::Parameter& x : parameters) {
    if (x->grad().defined() && seen.insert(x->raw()).second) leaves.push_back(*x);
  }
  return leaves;
}

}  // namespace tenon::detail

namespace tenon::nn {

/// Scales all gradients by one factor, so that their joint norm is at most `limit`. Returns the
/// norm that they had, in float32 or wider. If that is not finite, they stay as they are.
inline Tensor clip_grad_norm(const std::vector<Parameter>& parameters, double limit,
                             double ord = 2) {
  if (parameters.empty() || !(ord > 0))
    throw Error(ErrorCode::invalid_argument, "clip_grad_norm needs parameters, and an ord above 0");
  const NoGradScope off;
  const std::vector<Tensor> leaves = detail::to_clip(parameters, limit);
  const Tensor& first = leaves.empty() ? *parameters.front() : leaves.front();
  const auto widened = [](const Tensor& x) {
    return asarray(x, {.dtype = result_type(x, DType::float32)});
  };
  std::vector<Tensor> norms{first.runtime().zeros({}, DType::float32, first.device())};
  for (const Tensor& x : leaves) {
    if (x.size() != 0)
      norms.push_back(vector_norm(widened(x.grad()), {}, {.ord = ord}).to(first.device()));
  }
  Tensor norm = vector_norm(stack(norms), {}, {.ord = ord});
  const Tensor factor = where(isfinite(norm) & (norm > limit), limit / norm, 1);
  for (const Tensor& x : leaves)
    x.set_grad(asarray(widened(x.grad()) * factor.to(x.device()), {.dtype = x.dtype()}));
  return norm;
}

/// Limits each element of each real gradient to the range from `-limit` to `limit`.
inline void clip_grad_value(const std::vector<Parameter>& parameters, double limit) {
  const NoGradScope off;
  for (const Tensor& x : detail::to_clip(parameters, limit))
    x.set_grad(clip(x.grad(), -limit, limit));
}

}  // namespace tenon::nn
