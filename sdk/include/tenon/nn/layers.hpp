// The layers that have state, with the names and the initial values of PyTorch's. They start in
// the config's floating dtype, on its default device, or else adopt tensors that they are given.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <tenon/nn/module.hpp>
#include <tenon/ops/activations.hpp>
#include <tenon/ops/attention.hpp>
#include <tenon/ops/convolution.hpp>
#include <tenon/ops/normalization.hpp>
#include <tenon/ops/random.hpp>

namespace tenon::detail {

/// Uniform within 1 / sqrt(n), where each output of a weight of the shape `weight` has n inputs.
inline Tensor draw_initial(const Runtime& runtime, const Shape& shape, const Shape& weight,
                           std::optional<DType> dtype) {
  double inputs = 1;
  for (std::size_t axis = 1; axis < weight.size(); ++axis) {
    inputs *= static_cast<double>(weight[axis]);
  }
  if (inputs <= 0) return runtime.zeros(shape, dtype);
  return uniform(runtime, shape, -1 / std::sqrt(inputs), 1 / std::sqrt(inputs), {.dtype = dtype});
}

inline std::optional<DType> layer_dtype(std::optional<DType> dtype) {
  if (!dtype || dtypes::floating.contains(*dtype)) return dtype;
  throw Error(ErrorCode::dtype, "a layer starts in a floating dtype, not in " + to_string(*dtype));
}

inline nn::Parameter add_weight(const nn::Module& layer, const Shape& shape,
                                std::optional<DType> dtype) {
  return layer.adopt_parameter("weight",
                               draw_initial(layer.runtime(), shape, shape, layer_dtype(dtype)));
}

inline nn::Parameter add_bias(const nn::Module& layer, const Tensor& weight, bool wanted,
                              std::optional<DType> dtype = {}) {
  if (!wanted) return {};
  const Tensor value = draw_initial(layer.runtime(), {weight.size(0)}, weight.shape(), dtype);
  return layer.adopt_parameter(
      "bias", asarray(value, {.dtype = weight.dtype(), .device = weight.device()}));
}

inline nn::Parameter add_filled(const nn::Module& layer, const std::string& name,
                                const Shape& shape, double value, bool wanted,
                                std::optional<DType> dtype) {
  return layer.adopt_parameter(
      name, wanted ? layer.runtime().full(shape, value, layer_dtype(dtype)) : Tensor());
}

/// A given weight, once it is known to have a layer's rank, and any bias one value for each output.
inline Tensor checked_weight(const Tensor& weight, std::size_t rank, const Tensor& bias = {}) {
  if (weight.shape().size() != rank) {
    throw Error(ErrorCode::shape, "this layer's weight needs " + std::to_string(rank) +
                                      " axes, but is " + to_string(weight.shape()));
  }
  if (bias.defined() && bias.shape() != Shape{weight.size(0)}) {
    throw Error(ErrorCode::shape, "a bias of " + to_string(bias.shape()) +
                                      " does not fit a weight of " + to_string(weight.shape()));
  }
  return weight;
}

}  // namespace tenon::detail

namespace tenon::nn {

struct LinearOptions {
  bool bias = true;
  std::optional<DType> dtype{};
};

/// `linear`, with a weight of (outputs, inputs).
class Linear : public Module {
 public:
  Linear(const Scope& scope, std::int64_t inputs, std::int64_t outputs,
         const LinearOptions& options = {})
      : Module(scope),
        weight(detail::add_weight(*this, {outputs, inputs}, options.dtype)),
        bias(detail::add_bias(*this, *weight, options.bias, options.dtype)) {}
  /// With these tensors, as in `adopt_parameter`.
  Linear(const Scope& scope, const Tensor& given_weight, const Tensor& given_bias = {})
      : Module(scope),
        weight(adopt_parameter("weight", detail::checked_weight(given_weight, 2, given_bias))),
        bias(adopt_parameter("bias", given_bias)) {}
  /// With the weight of another layer, such as an embedding.
  Linear(const Scope& scope, const Parameter& shared_weight, const LinearOptions& options = {})
      : Module(scope),
        weight(parameter("weight", shared_weight)),
        bias(detail::add_bias(*this, *weight, options.bias)) {}

  Tensor operator()(const Tensor& x) const { return linear(x, *weight, *bias); }

  const Parameter weight;
  const Parameter bias;
};

/// `embedding`, with a table of `count` rows.
class Embedding : public Module {
 public:
  Embedding(const Scope& scope, std::int64_t count, std::int64_t features,
            const EmbeddingOptions& options = {}, std::optional<DType> dtype = {})
      : Module(scope),
        weight(adopt_parameter("weight", normal(runtime(), {count, features}, 0, 1,
                                                {.dtype = detail::layer_dtype(dtype)}))),
        options_(options) {
    if (options.padding_idx) copy(weight->detach()[*options.padding_idx], 0);
  }
  /// With this table, as in `adopt_parameter`.
  Embedding(const Scope& scope, const Tensor& table, const EmbeddingOptions& options = {})
      : Module(scope),
        weight(adopt_parameter("weight", detail::checked_weight(table, 2))),
        options_(options) {}

  Tensor operator()(const Tensor& indices) const { return embedding(*weight, indices, options_); }

  const Parameter weight;

 private:
  EmbeddingOptions options_;
};

/// As ConvOptions, and whether there is a bias.
struct ConvModuleOptions {
  Shape stride = 1;
  Shape padding = 0;
  Shape dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  std::optional<DType> dtype{};
};

/// Use it as Conv1d or Conv2d.
template <std::size_t rank>
  requires(rank == 1 || rank == 2)
class Conv : public Module {
 public:
  /// `inputs` and `outputs` count channels. The kernel has one size for all axes, or one for each.
  Conv(const Scope& scope, std::int64_t inputs, std::int64_t outputs, const Shape& kernel_size,
       const ConvModuleOptions& options = {})
      : Module(scope),
        weight(detail::add_weight(*this, shape_for(inputs, outputs, kernel_size, options.groups),
                                  options.dtype)),
        bias(detail::add_bias(*this, *weight, options.bias, options.dtype)),
        options_{options.stride, options.padding, options.dilation, options.groups} {}
  /// With these tensors, as in `adopt_parameter`.
  Conv(const Scope& scope, const Tensor& given_weight, const Tensor& given_bias = {},
       const ConvOptions& options = {})
      : Module(scope),
        weight(
            adopt_parameter("weight", detail::checked_weight(given_weight, rank + 2, given_bias))),
        bias(adopt_parameter("bias", given_bias)),
        options_(options) {}

  Tensor operator()(const Tensor& x) const {
    return (rank == 1 ? conv1d : conv2d)(x, *weight, *bias, options_);
  }

  const Parameter weight;
  const Parameter bias;

 private:
  static Shape shape_for(std::int64_t inputs, std::int64_t outputs, const Shape& kernel_size,
                         std::int64_t groups) {
    const std::string layer = "Conv" + std::to_string(rank) + "d: ";
    if (groups < 1 || inputs % groups != 0 || outputs % groups != 0) {
      throw Error(ErrorCode::shape, layer + "cannot cut " + std::to_string(inputs) +
                                        " inputs and " + std::to_string(outputs) +
                                        " outputs into " + std::to_string(groups) +
                                        " equal groups");
    }
    if (kernel_size.size() != 1 && kernel_size.size() != rank) {
      throw Error(
          ErrorCode::shape,
          layer + "the kernel needs one size, or one for each axis, not " + to_string(kernel_size));
    }
    Shape shape{outputs, inputs / groups, kernel_size[0]};
    if (rank == 2) shape.push_back(kernel_size[-1]);
    return shape;
  }

  ConvOptions options_;
};

using Conv1d = Conv<1>;
using Conv2d = Conv<2>;

struct LayerNormModuleOptions {
  double eps = 1e-5;
  /// Whether there are a weight and a bias.
  bool elementwise_affine = true;
  bool bias = true;
  std::optional<DType> dtype{};
};

class LayerNorm : public Module {
 public:
  /// Normalizes over the last axes, which have this shape.
  LayerNorm(const Scope& scope, const Shape& shape, const LayerNormModuleOptions& options = {})
      : Module(scope),
        weight(detail::add_filled(*this, "weight", shape, 1, options.elementwise_affine,
                                  options.dtype)),
        bias(detail::add_filled(*this, "bias", shape, 0, options.elementwise_affine && options.bias,
                                options.dtype)),
        options_{.normalized_shape = shape, .eps = options.eps} {}
  /// With these tensors, as in `adopt_parameter`. It normalizes over axes of the weight's shape.
  LayerNorm(const Scope& scope, const Tensor& given_weight, const Tensor& given_bias = {},
            double eps = 1e-5)
      : Module(scope),
        weight(adopt_parameter("weight", given_weight)),
        bias(adopt_parameter("bias", given_bias)),
        options_{.normalized_shape = given_weight.shape(), .eps = eps} {}

  Tensor operator()(const Tensor& x) const { return layer_norm(x, *weight, *bias, options_); }

  const Parameter weight;
  const Parameter bias;

 private:
  LayerNormOptions options_;
};

struct BatchNormModuleOptions {
  /// The share of each batch in the running statistics.
  double momentum = 0.1;
  double eps = 1e-5;
  /// Whether there are a weight and a bias.
  bool affine = true;
  std::optional<DType> dtype{};
};

/// For inputs of any rank, with the channels on axis 1. In training it writes its running
/// statistics in place.
class BatchNorm : public Module {
 public:
  BatchNorm(const Scope& scope, std::int64_t channels, const BatchNormModuleOptions& options = {})
      : Module(scope),
        weight(detail::add_filled(*this, "weight", {channels}, 1, options.affine, options.dtype)),
        bias(detail::add_filled(*this, "bias", {channels}, 0, options.affine, options.dtype)),
        running_mean(buffer("running_mean", runtime().zeros({channels}, options.dtype))),
        running_var(buffer("running_var", runtime().ones({channels}, options.dtype))),
        num_batches_tracked(buffer("num_batches_tracked", runtime().zeros({}, DType::int64))),
        options_{.momentum = options.momentum, .eps = options.eps} {}
  /// With these tensors, as in `adopt_parameter`. Training needs statistics that it can write.
  BatchNorm(const Scope& scope, const Tensor& mean, const Tensor& variance,
            const Tensor& given_weight = {}, const Tensor& given_bias = {},
            const BatchNormTrainingOptions& options = {})
      : Module(scope),
        weight(adopt_parameter("weight", given_weight)),
        bias(adopt_parameter("bias", given_bias)),
        running_mean(adopt_buffer("running_mean", mean)),
        running_var(adopt_buffer("running_var", variance)),
        num_batches_tracked(buffer("num_batches_tracked", runtime().zeros({}, DType::int64))),
        options_(options) {}

  Tensor operator()(const Tensor& x) const {
    if (!training()) {
      return batch_norm(x, *running_mean, *running_var, *weight, *bias, {.eps = options_.eps});
    }
    // The backward pass may keep its inputs, and must not find them overwritten.
    const BatchNormResult result =
        batch_norm_training(x, clone(*running_mean), clone(*running_var), *weight, *bias, options_);
    running_mean.set(result.running_mean);
    running_var.set(result.running_var);
    num_batches_tracked.set(*num_batches_tracked + 1);
    return result.output;
  }

  const Parameter weight;
  const Parameter bias;
  const Parameter running_mean;
  const Parameter running_var;
  const Parameter num_batches_tracked;

 private:
  BatchNormTrainingOptions options_;
};

/// In training, it zeroes each element with probability `p`.
class Dropout : public Module {
 public:
  explicit Dropout(const Scope& scope, double p = 0.5) : Module(scope), p_(p) {}

  Tensor operator()(const Tensor& x) const { return dropout(x, p_, {.training = training()}); }

 private:
  double p_;
};

}  // namespace tenon::nn
