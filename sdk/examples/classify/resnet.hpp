// The network of ResNet-18, for inference.
#pragma once

#include <functional>
#include <tenon/tenon.hpp>

namespace classify {

using tenon::Tensor;

/// Gives the logits (N, classes) of normalized images (N, 3, H, W).
using Network = std::function<Tensor(const Tensor& images)>;

/// The weights have the names that timm and torchvision give them. It is fastest if they are
/// frozen.
Network resnet18(const tenon::NamedTensors& weights);

}  // namespace classify
