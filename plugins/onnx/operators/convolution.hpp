// The convolution that several operators have.
#pragma once

#include "operators/call.hpp"

namespace tenon::onnx {

/// With the call's attributes.
Tensor convolve(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias);

}  // namespace tenon::onnx
