// The layers that have state, with the names and the initial values of PyTorch's. They start in
// the config's floating dtype, on its default device.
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
inline Tensor draw_initial(const Runtime& runtime, const Shape& shape, const Shape& weight) {
  double inputs = 1;
  for (std::size_t axis = 1; axis < weight.size(); ++axis) {
    inputs *= static_cast<double>(weight[axis]);
  }
  if (inputs <= 0) return runtime.zeros(shape);
  return uniform(runtime, shape, -1 / std::sqrt(inputs), 1 / std::sqrt(inputs));
}

inline nn::Parameter add_weight(const nn::Module& layer, const Shape& shape) {
  return layer.parameter("weight", draw_initial(layer.runtime(), shape, shape));
}

inline nn::Parameter add_bias(const nn::Module& layer, const Tensor& weight, bool wanted) {
  if (!wanted) return {};
  const Tensor value = draw_initial(layer.runtime(), {weight.size(0)}, weight.shape());
  return layer.parameter("bias",
                         asarray(value, {.dtype = weight.dtype(), .device = weight.device()}));
}

inline nn::Parameter add_filled(const nn::Module& layer, const std::string& name,
                                const Shape& shape, double value, bool wanted) {
  return wanted ? layer.parameter(name, layer.runtime().full(shape, value)) : nn::Parameter();
}

}  // namespace tenon::detail

namespace tenon::nn {

struct LinearOptions {
  bool bias = true;
};

/// `linear`, with a weight of (outputs, inputs).
class Linear : public Module {
 public:
  Linear(const Scope& scope, std::int64_t inputs, std::int64_t outputs,
         const LinearOptions& options = {})
      : Module(scope),
        weight(detail::add_weight(*this, {outputs, inputs})),
        bias(detail::add_bias(*this, *weight, options.bias)) {}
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
            const EmbeddingOptions& options = {})
      : Module(scope),
        weight(parameter("weight", normal(runtime(), {count, features}))),
        options_(options) {
    if (options.padding_idx) copy(weight->detach()[*options.padding_idx], 0);
  }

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
        weight(detail::add_weight(*this, shape_for(inputs, outputs, kernel_size, options.groups))),
        bias(detail::add_bias(*this, *weight, options.bias)),
        options_{options.stride, options.padding, options.dilation, options.groups} {}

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
};

class LayerNorm : public Module {
 public:
  /// Normalizes over the last axes, which have this shape.
  LayerNorm(const Scope& scope, const Shape& shape, const LayerNormModuleOptions& options = {})
      : Module(scope),
        weight(detail::add_filled(*this, "weight", shape, 1, options.elementwise_affine)),
        bias(detail::add_filled(*this, "bias", shape, 0,
                                options.elementwise_affine && options.bias)),
        options_{.normalized_shape = shape, .eps = options.eps} {}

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
};

/// For inputs of any rank, with the channels on axis 1. In training it writes its running
/// statistics in place.
class BatchNorm : public Module {
 public:
  BatchNorm(const Scope& scope, std::int64_t channels, const BatchNormModuleOptions& options = {})
      : Module(scope),
        weight(detail::add_filled(*this, "weight", {channels}, 1, options.affine)),
        bias(detail::add_filled(*this, "bias", {channels}, 0, options.affine)),
        running_mean(buffer("running_mean", runtime().zeros({channels}))),
        running_var(buffer("running_var", runtime().ones({channels}))),
        num_batches_tracked(buffer("num_batches_tracked", runtime().zeros({}, DType::int64))),
        options_{.momentum = options.momentum, .eps = options.eps} {}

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
