// Copies: the checks that every one gets, and routes where no handler serves it directly.
#pragma once

#include "dispatch/frame.hpp"

namespace tenon::dispatch {

/// Writes `source`, broadcast, into `target`, as if it read all of it first.
void copy(core::TensorState& target, core::TensorState& source);

/// Writes each result into its target, unless it is that, as if it read all of them first.
void copy_all(TensorSpan targets, Tensors& results);

/// A new row-major tensor with the elements of `source`.
Tensor copy_of(core::TensorState& source, core::DeviceState& device, DType dtype);

inline Tensor copy_of(core::TensorState& source) {
  return copy_of(source, *source.place, source.type());
}

/// Whether the device has a handler that may convert, in any layout, within its own memory.
bool converts_within(TenonRuntime& runtime, const core::DeviceState& device, DType to, DType from);

/// Fails unless the tensor belongs to `runtime`.
void check_runtime(const TenonTensor& tensor, const TenonRuntime* runtime);

}  // namespace tenon::dispatch
