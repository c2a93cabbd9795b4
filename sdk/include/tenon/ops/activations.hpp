// The activations of neural networks, and dropout.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tenon/call.hpp>

namespace tenon {

struct GeluOptions {
  /// "none", or "tanh" for x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))).
  std::string approximate = "none";
  /// An existing tensor to write into.
  Tensor out{};
};

/// x times the probability that a standard normal number is below x.
inline Tensor gelu(const Tensor& x, const GeluOptions& options = {}) {
  using detail::box;
  // Each form has a kernel, which writes straight into `out`.
  if (options.approximate == "none") return detail::elementwise<"gelu_erf">({options.out}, x);
  if (options.approximate == "tanh") return detail::elementwise<"gelu_tanh">({options.out}, x);
  return detail::invoke<"gelu">({box(x)}, {{"approximate", box(options.approximate)}});
}

/// x * sigmoid(x).
inline Tensor silu(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"silu">(into, x);
}

struct EluOptions {
  double alpha = 1;
  /// An existing tensor to write into.
  Tensor out{};
};

/// x where that is positive, and else alpha * (exp(x) - 1).
inline Tensor elu(const Tensor& x, const EluOptions& options = {}) {
  using detail::box;
  return detail::invoke<"elu">({box(x)}, {{"alpha", box(options.alpha)}}, options.out);
}

/// x where that is positive, and else `negative_slope` times x.
inline Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01, const Into& into = {}) {
  using detail::box;
  return detail::invoke<"leaky_relu">({box(x)}, {{"negative_slope", box(negative_slope)}},
                                      into.out);
}

/// 1.0507 * elu(x) with an alpha of 1.6733, which keeps a mean of 0 and a variance of 1.
inline Tensor selu(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"selu">(into, x);
}

/// clip(x / 6 + 1 / 2, 0, 1).
inline Tensor hardsigmoid(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"hardsigmoid">(into, x);
}

/// x * hardsigmoid(x).
inline Tensor hardswish(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"hardswish">(into, x);
}

/// x * tanh(softplus(x)).
inline Tensor mish(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"mish">(into, x);
}

/// exp(x) over its sum along an axis, without overflow. -inf gives 0, but a row that has nothing
/// else gives NaN.
inline Tensor softmax(const Tensor& x, Axis axis = {}, const Into& into = {}) {
  using detail::box;
  return detail::invoke<"softmax">({box(x)}, {{"axis", box(axis)}}, into.out);
}

/// The logarithm of `softmax`, also where that underflows.
inline Tensor log_softmax(const Tensor& x, Axis axis = {}, const Into& into = {}) {
  using detail::box;
  return detail::invoke<"log_softmax">({box(x)}, {{"axis", box(axis)}}, into.out);
}

struct DropoutOptions {
  /// With false, the result is `x`, and nothing is drawn.
  bool training = true;
  /// As in RandomOptions. Without one, the mask is one draw of the runtime's sequence.
  std::optional<std::uint64_t> seed{};
};

/// Multiplies each element by 0 with probability `p`, and else by 1 / (1 - p).
inline Tensor dropout(const Tensor& x, double p = 0.5, const DropoutOptions& options = {}) {
  using detail::box;
  const TenonValue seed =
      options.seed ? box(static_cast<std::int64_t>(*options.seed)) : TenonValue{};
  return detail::invoke<"dropout">(
      {box(x)}, {{"p", box(p)}, {"training", box(options.training)}, {"seed", seed}});
}

}  // namespace tenon
