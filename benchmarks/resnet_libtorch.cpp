// ResNet-18 on libtorch, in the ops that timm calls, with batch normalization folded as the example
// folds it. Channels last is the faster of its two memory formats.
#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>

#include <optional>

#include "workloads/resnet.hpp"

namespace tenon::bench {
namespace {

using at::Tensor;

constexpr at::MemoryFormat format = at::MemoryFormat::ChannelsLast;

Tensor tensor_in(ResNetWeights& weights, const std::string& name) {
  auto& [shape, values] = weights.at(name);
  return at::from_blob(values.data(), shape).clone();
}

struct Conv {
  Conv(ResNetWeights& weights, const std::string& name, const std::string& norm, int step = 1)
      : stride(step) {
    const auto part = [&](const char* suffix) { return tensor_in(weights, norm + suffix); };
    const Tensor scale = part(".weight") / (part(".running_var") + 1e-5).sqrt();
    weight = (tensor_in(weights, name + ".weight") * scale.view({-1, 1, 1, 1})).contiguous(format);
    bias = part(".bias") - (part(".running_mean") * scale);
  }

  Tensor operator()(const Tensor& x) const {
    return at::conv2d(x, weight, bias, stride, weight.size(-1) / 2);
  }

  Tensor weight;
  Tensor bias;
  std::int64_t stride;
};

struct Block {
  Block(ResNetWeights& weights, const std::string& name, int stride)
      : first(weights, name + ".conv1", name + ".bn1", stride),
        second(weights, name + ".conv2", name + ".bn2") {
    if (stride > 1)
      shortcut.emplace(weights, name + ".downsample.0", name + ".downsample.1", stride);
  }

  Tensor operator()(const Tensor& x) const {
    return second(first(x).relu_()).add_(shortcut ? (*shortcut)(x) : x).relu_();
  }

  Conv first;
  Conv second;
  std::optional<Conv> shortcut;
};

}  // namespace

ResNet make_resnet(ResNetWeights& weights) {
  const Conv stem(weights, "conv1", "bn1", 2);
  std::vector<Block> blocks;
  for (int layer = 1; layer <= 4; ++layer) {
    const std::string name = "layer" + std::to_string(layer);
    blocks.emplace_back(weights, name + ".0", layer == 1 ? 1 : 2);
    blocks.emplace_back(weights, name + ".1", 1);
  }
  const Tensor weight = tensor_in(weights, "fc.weight");
  const Tensor bias = tensor_in(weights, "fc.bias");
  return [=](std::span<float> images, std::int64_t count) {
    Tensor x = at::from_blob(images.data(), {count, 3, 224, 224}).contiguous(format);
    x = at::max_pool2d(stem(x).relu_(), 3, 2, 1);
    for (const Block& block : blocks) x = block(x);
    const Tensor logits = at::linear(x.mean({2, 3}), weight, bias);
    const auto* const first = static_cast<const float*>(logits.data_ptr());
    return std::vector(first, first + logits.numel());
  };
}

}  // namespace tenon::bench
