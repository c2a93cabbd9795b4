// The product that several domains have.
#pragma once

#include "operators/call.hpp"

namespace tenon::onnx {

/// alpha * a @ b + beta * addend, with the call's attributes.
Tensor gemm(const Call& call, const Tensor& a, const Tensor& b, const Tensor& addend);

}  // namespace tenon::onnx
