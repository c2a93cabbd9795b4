// Copies: the checks that every one gets, and routes where no handler serves it directly.
#pragma once

#include "core/tensor.hpp"

namespace tenon::dispatch {

/// Writes `source`, broadcast, into `target`, as if it read all of it first.
void copy(core::TensorState& target, core::TensorState& source);

/// A new row-major tensor with the elements of `source`.
Tensor copy_of(core::TensorState& source, core::DeviceState& device, DType dtype);

inline Tensor copy_of(core::TensorState& source) {
  return copy_of(source, *source.place, source.type());
}

/// Fails unless the tensor belongs to `runtime`.
void check_runtime(const TenonTensor& tensor, const TenonRuntime* runtime);

}  // namespace tenon::dispatch
