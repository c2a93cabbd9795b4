// Activations, softmax and dropout.
#include "operators/activations.hpp"

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

Tensor hard_sigmoid(const Tensor& x, double alpha, double beta) {
  return clip(x * alpha + beta, 0, 1);
}

Tensor softsign(const Tensor& x) { return x / (abs(x) + 1); }

Tensor thresholded(const Tensor& x, double alpha) { return where(x > alpha, x, 0); }

Tensor swish(const Call& c) {
  const double alpha = c.real("alpha", 1);
  return alpha == 1 ? silu(c[0]) : c[0] * sigmoid(c[0] * alpha);
}

Tensor any_gelu(const Call& c) {
  return gelu(c[0], {.approximate = std::string(c.text("approximate", "none"))});
}

Tensor celu(const Call& c) {
  const double alpha = c.real("alpha", 1);
  const Tensor x = widened(c[0]);
  return converted(where(x > 0, x, expm1(minimum(x / alpha, alpha > 0 ? 0 : INFINITY)) * alpha),
                   c[0].dtype());
}

Tensor shrink(const Call& c) {
  const Tensor x = c[0];
  const double bias = c.real("bias", 0);
  const double limit = c.real("lambd", 0.5);
  return converted(where(x < -limit, x + bias, where(x > limit, x - bias, 0)), x.dtype());
}

Tensor hardmax(const Tensor& x, Axis axis, const Into& /*into*/) {
  const Tensor places = x.runtime().arange(x.size(axis), DType::int64, x.device());
  return astype(along(places, axis, x.ndim()) == argmax(x, axis, {.keepdims = true}), x.dtype());
}

/// Before opset 13, all axes from the named one on count as one.
template <Tensor (*function)(const Tensor&, Axis, const Into&)>
Tensor over_rows(const Call& c) {
  const Tensor x = c[0];
  if (c.opset() >= 13) return function(x, c.axis(-1), {});
  const std::int64_t axis = c.axis(1);
  const Shape rows = joined({part_of(x.shape(), 0, axis), product_of(part_of(x.shape(), axis))});
  return reshaped(function(reshaped(x, rows), -1, {}), x.shape());
}

Items drop(const Call& c) {
  const Tensor x = c[0];
  if (c.read_integer(2, 0) == 0)
    return {x, c.full(x.shape(), 1, c.opset() < 10 ? x.dtype() : DType::bool_)};
  const Tensor factors =
      dropout(c.full(x.shape(), 1, x.dtype()), c.read_real(1, 0.5), {.seed = c.next_seed()});
  return {x * factors, factors != 0};
}

}  // namespace

std::function<Tensor(const Tensor&)> named_activation(Text name, std::span<const double>& alphas,
                                                      std::span<const double>& betas) {
  const auto next = [](std::span<const double>& list, double otherwise) {
    return list.empty() ? otherwise : std::exchange(list, list.subspan(1)).front();
  };
  if (name == "Relu") return [](const Tensor& x) { return relu(x); };
  if (name == "Tanh") return [](const Tensor& x) { return tanh(x); };
  if (name == "Sigmoid") return [](const Tensor& x) { return sigmoid(x); };
  if (name == "Softplus") return [](const Tensor& x) { return softplus(x); };
  if (name == "Softsign") return softsign;
  if (name == "Elu") return [a = next(alphas, 1)](const Tensor& x) { return elu(x, {.alpha = a}); };
  if (name == "LeakyRelu")
    return [a = next(alphas, 0.01)](const Tensor& x) { return leaky_relu(x, a); };
  if (name == "ThresholdedRelu")
    return [a = next(alphas, 1)](const Tensor& x) { return thresholded(x, a); };
  const bool is_hard = name == "HardSigmoid";
  const double a = next(alphas, is_hard ? 0.2 : 1);
  const double b = next(betas, is_hard ? 0.5 : 0);
  if (is_hard) return [=](const Tensor& x) { return hard_sigmoid(x, a, b); };
  if (name == "Affine") return [=](const Tensor& x) { return x * a + b; };
  if (name == "Clip") return [=](const Tensor& x) { return clip(x, a, b); };
  if (name == "ScaledTanh") return [=](const Tensor& x) { return tanh(x * b) * a; };
  fail("there is no activation " + quoted(name));
}

void add_activations(Table& table) {
  table.add("Celu", celu);
  table.add("Dropout", drop, {.settings = {1}, .never_folded = true});
  table.add("Elu", [](const Call& c) { return elu(c[0], {.alpha = c.real("alpha", 1)}); });
  table.add("GeGLU", [](const Call& c) { return any_gelu(c) * c[1]; });
  table.add("Gelu", any_gelu);
  table.add("HardSigmoid", [](const Call& c) {
    return hard_sigmoid(c[0], c.real("alpha", 0.2F), c.real("beta", 0.5));
  });
  table.add("HardSwish", "hardswish");
  table.add("Hardmax", over_rows<hardmax>);
  table.add("LeakyRelu", [](const Call& c) { return leaky_relu(c[0], c.real("alpha", 0.01F)); });
  table.add("LogSoftmax", over_rows<log_softmax>);
  table.add("Mish", "mish");
  table.add("PRelu", [](const Call& c) { return where(c[0] < 0, c[0] * c[1], c[0]); });
  table.add("Relu", "relu");
  table.add("Selu", [](const Call& c) {
    return elu(c[0], {.alpha = c.real("alpha", 1.6732632F)}) * c.real("gamma", 1.050701F);
  });
  table.add("Shrink", shrink);
  table.add("Sigmoid", "sigmoid");
  table.add("Softmax", over_rows<softmax>);
  table.add("Softplus", "softplus");
  table.add("Softsign", [](const Call& c) { return softsign(c[0]); });
  table.add("SwiGLU", [](const Call& c) { return swish(c) * c[1]; });
  table.add("Swish", swish);
  table.add("ThresholdedRelu", [](const Call& c) { return thresholded(c[0], c.real("alpha", 1)); });
}

}  // namespace tenon::onnx
