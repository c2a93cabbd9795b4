// The network of ResNet-18, for inference.
#include "resnet.hpp"

#include <string>
#include <tenon/tenon.hpp>

namespace classify {

Network resnet18(const tenon::NamedTensors& weights) {
  return tenon::compile([weights](const Tensor& images) {
    const auto conv = [&](const Tensor& x, const std::string& name, const std::string& norm,
                          int stride) {
      const Tensor weight = weights.at(name + ".weight");
      return batch_norm(conv2d(x, weight, {}, {.stride = stride, .padding = weight.size(-1) / 2}),
                        weights.at(norm + ".running_mean"), weights.at(norm + ".running_var"),
                        weights.at(norm + ".weight"), weights.at(norm + ".bias"));
    };
    // Two convolutions, whose result is added to their input.
    const auto block = [&](Tensor x, const std::string& name, int stride) {
      const Tensor y = relu(conv(x, name + ".conv1", name + ".bn1", stride));
      if (stride > 1) x = conv(x, name + ".downsample.0", name + ".downsample.1", stride);
      return relu(conv(y, name + ".conv2", name + ".bn2", 1) + x);
    };
    Tensor x = max_pool2d(relu(conv(images, "conv1", "bn1", 2)), 3, {.stride = 2, .padding = 1});
    for (int layer = 1; layer <= 4; ++layer) {
      const std::string name = "layer" + std::to_string(layer);
      x = block(block(x, name + ".0", layer == 1 ? 1 : 2), name + ".1", 1);
    }
    return linear(mean(x, {2, 3}), weights.at("fc.weight"), weights.at("fc.bias"));
  });
}

}  // namespace classify
