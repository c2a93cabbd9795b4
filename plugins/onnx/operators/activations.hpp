// Activations that other operators name in their attributes.
#pragma once

#include "operators/call.hpp"

namespace tenon::onnx {

/// As ONNX's recurrent operators and ONNX Runtime's fused ones name it. It takes what it needs from
/// the fronts of the lists, and has its operator's defaults beyond.
std::function<Tensor(const Tensor&)> named_activation(Text name, std::span<const double>& alphas,
                                                      std::span<const double>& betas);

}  // namespace tenon::onnx
