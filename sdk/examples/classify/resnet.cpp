// The network of ResNet-18, for inference.
#include "resnet.hpp"

#include <optional>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace classify {
namespace {

/// A convolution, with the batch normalization after it folded into its weight and bias.
class Conv {
 public:
  Conv(const tenon::NamedTensors& weights, const std::string& name, const std::string& norm,
       int stride = 1)
      : stride_(stride) {
    const Tensor scale =
        weights.at(norm + ".weight") / sqrt(weights.at(norm + ".running_var") + 1e-5);
    weight_ = weights.at(name + ".weight") * reshape(scale, {-1, 1, 1, 1});
    bias_ = weights.at(norm + ".bias") - (weights.at(norm + ".running_mean") * scale);
  }

  Tensor operator()(const Tensor& x) const {
    return conv2d(x, weight_, bias_, {.stride = stride_, .padding = weight_.size(-1) / 2});
  }

 private:
  Tensor weight_;
  Tensor bias_;
  int stride_;
};

/// Two convolutions, whose result is added to their input.
class Block {
 public:
  Block(const tenon::NamedTensors& weights, const std::string& name, int stride)
      : first_(weights, name + ".conv1", name + ".bn1", stride),
        second_(weights, name + ".conv2", name + ".bn2") {
    if (stride > 1)
      shortcut_.emplace(weights, name + ".downsample.0", name + ".downsample.1", stride);
  }

  Tensor operator()(const Tensor& x) const {
    return relu(second_(relu(first_(x))) + (shortcut_ ? (*shortcut_)(x) : x));
  }

 private:
  Conv first_;
  Conv second_;
  std::optional<Conv> shortcut_;
};

}  // namespace

Network resnet18(const tenon::NamedTensors& weights) {
  const Conv stem(weights, "conv1", "bn1", 2);
  std::vector<Block> blocks;
  for (int layer = 1; layer <= 4; ++layer) {
    const std::string name = "layer" + std::to_string(layer);
    blocks.emplace_back(weights, name + ".0", layer == 1 ? 1 : 2);
    blocks.emplace_back(weights, name + ".1", 1);
  }
  const Tensor weight = weights.at("fc.weight");
  const Tensor bias = weights.at("fc.bias");
  return tenon::compile([=](const Tensor& images) {
    Tensor x = max_pool2d(relu(stem(images)), 3, {.stride = 2, .padding = 1});
    for (const Block& block : blocks) x = block(x);
    return linear(mean(x, {2, 3}), weight, bias);
  });
}

}  // namespace classify
