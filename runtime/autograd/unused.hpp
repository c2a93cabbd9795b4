// Lets a built-in rule skip the work for gradients and tangents that are known to be zero.
#pragma once

#include <tenon/tensor.hpp>

namespace tenon::autograd {

/// Whether this argument of the running rule is zeros that stand in for one that never came.
bool is_unused(const Tensor& derivative);

}  // namespace tenon::autograd
