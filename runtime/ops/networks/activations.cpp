// The records of the activations and of dropout.
#include <numbers>
#include <tenon/ops/activations.hpp>
#include <tenon/ops/normalization.hpp>

#include "ops/functions.hpp"
#include "ops/networks/networks.hpp"
#include "ops/networks/parts.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

/// Beyond this every gate is 0 or 1 in any dtype, and an infinite x would turn that into NaN.
constexpr double saturated = 1000;

/// x times a gate that falls to 0 as x does to -inf.
Tensor gated(const Tensor& x, const Tensor& gate) { return maximum(x, -saturated) * gate; }

/// The gradient rule of such a product, from its derivative at moderate numbers.
auto gated_slope(Tensor (*derivative)(const Tensor&)) {
  return [derivative](const Tensor& grad, const Tensor& x) {
    return grad * derivative(clip(widened(x), -saturated, saturated));
  };
}

Tensor normal_density(const Tensor& x) {
  return exp(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

/// The normal distribution function, which cancels where x is well below 0.
Tensor normal_share(const Tensor& x) { return (erf(x / std::numbers::sqrt2) + 1) * 0.5; }

/// Below this, `normal_share` has lost more than a digit.
constexpr double tail_start = -2;

/// The tail is the density times Laplace's continued fraction, taken two terms at a time.
Tensor define_gelu_erf(const Tensor& x) {
  const Tensor far = clip(x, -saturated, tail_start);
  const Tensor squares = far * far;
  Tensor rest = zeros_beside(x, {});
  for (int k = x.dtype() == DType::float64 ? 48 : 12; k > 0; --k) {
    rest = (2 * k * (2 * k - 1)) / (squares + (4 * k + 1) - rest);
  }
  return where(x < tail_start, normal_density(far) * (squares / (rest - 1 - squares)),
               x * normal_share(x));
}

Tensor gelu_erf_derivative(const Tensor& x) {
  const Tensor far = clip(x, {}, tail_start);
  return where(x < tail_start, gelu_erf(far) / far, normal_share(x)) + x * normal_density(x);
}

/// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel. These are the coefficients of 2u.
constexpr double linear_term = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double cubic_term = 0.044715 * linear_term;

Tensor tanh_logit(const Tensor& x) { return x * (x * x * cubic_term + linear_term); }

Tensor define_gelu_tanh(const Tensor& x) { return gated(x, sigmoid(tanh_logit(x))); }

Tensor gelu_tanh_derivative(const Tensor& x) {
  const Tensor logit = tanh_logit(x);
  return sigmoid(logit) * (1 + x * (x * x * (3 * cubic_term) + linear_term) * sigmoid(-logit));
}

Tensor define_silu(const Tensor& x) { return gated(x, sigmoid(x)); }

Tensor silu_derivative(const Tensor& x) { return sigmoid(x) * (1 + x * sigmoid(-x)); }

Tensor define_selu(const Tensor& x) {
  return elu(x, {.alpha = 1.6732632423543772}) * 1.0507009873554805;
}

Tensor define_hardsigmoid(const Tensor& x) { return clip(x + 3, 0, 6) / 6; }

Tensor define_hardswish(const Tensor& x) { return gated(x, hardsigmoid(x)); }

Tensor define_mish(const Tensor& x) { return gated(x, tanh(softplus(x))); }

OpBuilder& activation(Registry& registry, const char* name, const char* doc) {
  return unary(registry, name, doc, {-4, 4}).promotes_to_floating().dtypes(dtypes::floating);
}

void register_elementwise(Registry& registry) {
  // No elementwise kernel could check a text, so each form is an op of its own.
  activation(registry, "gelu", "gelu_erf, or gelu_tanh if approximate is \"tanh\".")
      .attribute<std::string>("approximate", "none")
      .define([](const Tensor& x, const std::string& approximate) {
        const bool is_exact = choice_of("approximate", approximate, {"none", "tanh"}) == 0;
        return is_exact ? gelu_erf(x) : gelu_tanh(x);
      })
      .sample({.shapes = {{7}}, .attributes = {{"approximate", "tanh"}}});

  activation(registry, "gelu_erf", "x times the normal distribution function of x.")
      .define(rounded_once(define_gelu_erf))
      .gradient(gated_slope(gelu_erf_derivative));

  activation(registry, "gelu_tanh", "x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))).")
      .define(rounded_once(define_gelu_tanh))
      .gradient(gated_slope(gelu_tanh_derivative));

  activation(registry, "silu", "x * sigmoid(x).")
      .define(rounded_once(define_silu))
      .gradient(gated_slope(silu_derivative));

  activation(registry, "elu", "x where that is positive, and else alpha * (exp(x) - 1).")
      .attribute("alpha", 1.0)
      .define([](const Tensor& x, double alpha) {
        return where(x > 0, x, converted(expm1(widened(x)) * alpha, x.dtype()));
      })
      .gradient([](const Tensor& grad, const Tensor& x, double alpha) {
        return where(x > 0, grad, grad * (exp(clip(widened(x), {}, 0)) * alpha));
      })
      .sample({.shapes = {{7}}, .attributes = {{"alpha", 0.5}}});

  activation(registry, "selu", "1.0507 * elu(x), with an alpha of 1.6733.")
      .define(rounded_once(define_selu));

  activation(registry, "leaky_relu", "x where that is positive, and else negative_slope * x.")
      .attribute("negative_slope", 0.01)
      .define([](const Tensor& x, double slope) { return where(x > 0, x, x * slope); })
      .sample({.shapes = {{7}}, .attributes = {{"negative_slope", 0.25}}});

  activation(registry, "hardsigmoid", "clip(x / 6 + 1 / 2, 0, 1).")
      .define(rounded_once(define_hardsigmoid));

  activation(registry, "hardswish", "x * hardsigmoid(x).").define(rounded_once(define_hardswish));

  activation(registry, "mish", "x * tanh(softplus(x)).").define(rounded_once(define_mish));
}

/// A 0-d tensor is a row of one element.
Axes row_axes(const Shape& shape, std::int64_t axis) {
  normalize_axis(axis, std::max<std::size_t>(shape.size(), 1));
  return shape.empty() ? Axes() : Axes(axis);
}

Tensor row_sums(const Tensor& x, std::int64_t axis) {
  return sum(x, row_axes(x.shape(), axis), {.keepdims = true});
}

/// x less the largest of its row, so that no exponential overflows.
Tensor lowered(const Tensor& x, std::int64_t axis) {
  const Tensor wide = widened(x);
  return x.size() == 0 ? wide : wide - max(wide, row_axes(x.shape(), axis), {.keepdims = true});
}

/// The second mean makes up for the rounding of the first, which is all that there is to the
/// gradient of a weight near 1.
Tensor define_softmax_gradient(const Tensor& grad, const Tensor& y, std::int64_t axis) {
  const Tensor rough = grad - row_sums(widened(grad) * y, axis);
  return converted(rescale(rough, row_sums(rough * y, axis), y, 0), y.dtype());
}

/// A row that the loss ignores has no gradient, even if it is NaN. Near y = 0, the terms cancel.
Tensor define_log_softmax_gradient(const Tensor& grad, const Tensor& y, const Tensor& total) {
  const Tensor logs = where((y > 0) | ((grad == 0) & (total == 0) & isnan(y)), 0, y);
  return where(logs > -0.5, (grad - total) - total * expm1(logs), grad - total * exp(logs));
}

OpBuilder& over_rows(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc)
      .input("x")
      .attribute("axis", -1)
      .dtypes(dtypes::floating)
      .shape([](const TensorSpec& x, std::int64_t axis) {
        row_axes(x.shape, axis);
        return x;
      })
      .batch(batch_along_axis)
      .sample({.shapes = {{3, 5}}})
      .sample({.shapes = {{2, 4, 3}}, .attributes = {{"axis", 1}}, .low = -6, .high = 6});
}

void register_softmax(Registry& registry) {
  over_rows(registry, "softmax", "exp(x) over its sum along an axis, without overflow.")
      .define([](const Tensor& x, std::int64_t axis) {
        const Tensor weights = exp(lowered(x, axis));
        return converted(weights / row_sums(weights, axis), x.dtype());
      })
      .gradient([](const Tensor& grad, Unused, const Tensor& y, std::int64_t axis) {
        using detail::box;
        return detail::invoke<"softmax_gradient">({box(grad), box(y)}, {{"axis", box(axis)}});
      });

  registry.op("softmax_gradient", "y * (grad - sum(grad * y)), with sums along an axis.")
      .input("grad")
      .input("y", dtypes::floating)
      .attribute("axis", -1)
      .dtypes(dtypes::floating)
      .shape([](const TensorSpec& grad, const TensorSpec& y, std::int64_t axis) {
        if (grad.shape != y.shape) {
          fail(ErrorCode::shape, "grad is {}, but y is {}", grad.shape, y.shape);
        }
        row_axes(y.shape, axis);
        return y;
      })
      .define(define_softmax_gradient)
      .batch(batch_along_axis)
      .sample({.shapes = {{3, 5}, {3, 5}}, .ranges = {{-2, 2}, {0, 0.4}}})
      .sample(
          {.shapes = {{4, 3}, {4, 3}}, .attributes = {{"axis", 0}}, .ranges = {{-2, 2}, {0, 0.5}}});

  over_rows(registry, "log_softmax", "The logarithm of softmax, also where that underflows.")
      .define([](const Tensor& x, std::int64_t axis) {
        const Tensor logits = lowered(x, axis);
        // The 1 of a largest logit stays out of the sum, which it would swamp.
        const Tensor is_peak = logits == 0;
        const Tensor others = row_sums(where(is_peak, 0, exp(logits)), axis) +
                              (row_sums(astype(is_peak, logits.dtype()), axis) - 1);
        return converted(logits - log1p(others), x.dtype());
      })
      .gradient([](const Tensor& grad, Unused, const Tensor& y, std::int64_t axis) {
        return detail::elementwise<"log_softmax_gradient">({}, grad, y,
                                                           row_sums(widened(grad), axis));
      });

  registry.op("log_softmax_gradient", "grad - total * exp(y), or 0 where grad and total both are.")
      .input("grad")
      .input("y")
      .input("total")
      .elementwise()
      .dtypes(dtypes::floating)
      .define(rounded_once(define_log_softmax_gradient))
      .sample({.shapes = {{3, 5}, {3, 5}, {3, 1}}, .ranges = {{-2, 2}, {-3, 0}, {-2, 2}}});
}

/// The mask comes from an op with effects, so that a graph draws it anew in each run.
Tensor define_dropout(const Tensor& x, double p, bool training, Bound seed) {
  if (!training || p == 0) return x;
  if (p == 1) return x * 0;
  using detail::box;
  const Tensor draws = detail::create<"dropout_draws">(
      x.raw()->runtime,
      {{"shape", box(x.shape())}, {"seed", box(seed)}, {"device", box(x.device())}});
  const Tensor scale = x.runtime().full({}, 1 / (1 - p), working_dtype(x.dtype()), Cpu{});
  return converted(x * where(draws >= p, scale, 0), x.dtype());
}

}  // namespace

void register_activations(Registry& registry) {
  register_elementwise(registry);
  register_softmax(registry);

  registry.op("dropout", "Multiplies each element by 0 with probability p, else by 1 / (1 - p).")
      .input("x")
      .attribute("p", 0.5)
      .attribute("training", true)
      .attribute<Bound>("seed")
      .dtypes(dtypes::floating)
      .effects()
      .shape([](const TensorSpec& x, double p) {
        if (!(p >= 0 && p <= 1)) {
          fail(ErrorCode::invalid_argument, "\"p\" is {}, but must be from 0 to 1", p);
        }
        return x;
      })
      .define(define_dropout)
      .sample({.shapes = {{3, 5}}, .attributes = {{"p", 0.25}, {"seed", 7}}});
}

}  // namespace tenon::ops
