// The network of the example classify, from normalized images to logits, with random weights.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness.hpp"

namespace tenon::bench {

struct ResNetWeight {
  Sizes shape;
  std::vector<float> values;
};
using ResNetWeights = std::map<std::string, ResNetWeight>;

/// Computes the logits of `count` row-major images of 3 × 224 × 224.
using ResNet = std::function<std::vector<float>(std::span<float> images, std::int64_t count)>;

/// Each library has its own, in a source file beside its main one.
ResNet make_resnet(ResNetWeights& weights);

inline ResNetWeights random_resnet_weights() {
  ResNetWeights weights;
  const auto add = [&](const std::string& name, const Sizes& shape, double scale, float shift = 0) {
    std::vector<float> values(product(shape));
    fill_random(values.data(), DType::float32, product(shape));
    for (float& value : values) value = (value * static_cast<float>(scale)) + shift;
    weights[name] = {shape, std::move(values)};
  };
  const auto add_conv = [&](const std::string& name, const std::string& norm, const Sizes& shape) {
    add(name + ".weight", shape, 1 / std::sqrt(product(shape) / shape.front()));
    for (const char* part : {".weight", ".running_var"}) add(norm + part, {shape.front()}, 0.1, 1);
    for (const char* part : {".bias", ".running_mean"}) add(norm + part, {shape.front()}, 0.1);
  };
  add_conv("conv1", "bn1", {64, 3, 7, 7});
  for (std::int64_t i = 0, inputs = 64; i < 8; ++i) {
    const std::string name = "layer" + std::to_string((i / 2) + 1) + "." + std::to_string(i % 2);
    const std::int64_t outputs = 64 << (i / 2);
    add_conv(name + ".conv1", name + ".bn1", {outputs, inputs, 3, 3});
    add_conv(name + ".conv2", name + ".bn2", {outputs, outputs, 3, 3});
    if (inputs != outputs) {
      add_conv(name + ".downsample.0", name + ".downsample.1", {outputs, inputs, 1, 1});
    }
    inputs = outputs;
  }
  add("fc.weight", {1000, 512}, 0.01);
  add("fc.bias", {1000}, 0.01);
  return weights;
}

/// For one image, with every convolution computed directly.
inline std::int64_t resnet_multiply_adds(const ResNetWeights& weights) {
  std::int64_t count = product(weights.at("fc.weight").shape);
  for (const auto& [name, weight] : weights) {
    if (weight.shape.size() != 4) continue;
    // After the first convolution, the image's side halves whenever its channels double.
    const std::int64_t side = name == "conv1.weight" ? 112 : 56 * 64 / weight.shape.front();
    count += product(weight.shape) * side * side;
  }
  return count;
}

inline Work resnet_work(std::int64_t count) {
  constexpr std::int64_t image_size = 3 * 224 * 224;
  ResNetWeights weights = random_resnet_weights();
  const ResNet network = make_resnet(weights);
  const auto images = std::make_shared<std::vector<float>>(count * image_size);
  fill_random(images->data(), DType::float32, std::ssize(*images));
  const auto logits = std::make_shared<std::vector<float>>();
  // tests/models holds the example against PyTorch. Here, an image's logits must be finite, and
  // depend on it and not on the other images.
  const auto check = [=] {
    std::vector<float> blank(image_size);
    const std::vector<float> alone = network(std::span(*images).last(image_size), 1);
    return std::ssize(*logits) == count * 1000 && network(blank, 1) != alone &&
           matches(std::span(*logits).last(1000).data(), DType::float32, 1000, 1e-3,
                   [&](std::int64_t i) { return alone.at(i); });
  };
  return {.run = [=] { *logits = network(*images, count); },
          .check = check,
          .multiply_adds = count * resnet_multiply_adds(weights)};
}

inline void add_resnet() {
  add_workload("resnet18/1", [] { return resnet_work(1); });
  add_workload("resnet18/8", [] { return resnet_work(8); });
}

}  // namespace tenon::bench
