// Copies of memory whose writes Tenon cannot see, for gradients that need the old values.
#pragma once

#include "core/tensor.hpp"

namespace tenon::autograd {

/// Whether the host may change the tensor without counting a write.
inline bool may_change_unseen(const core::TensorState& tensor) noexcept {
  return tensor.storage->is_exposed.load(std::memory_order_relaxed) &&
         (tensor.flags & TENON_TENSOR_FROZEN) == 0 && tensor.count != 0;
}

/// The tensor's present elements, with its history. Calls that find the same bytes in host memory
/// share one copy, so a weight that a thousand ops save is not held a thousand times.
Tensor snapshot_of(core::TensorState& tensor);

}  // namespace tenon::autograd
