// Running a call's kernels: choosing one, and giving it tensors that keep its contract.
#pragma once

#include "core/profile_scope.hpp"
#include "dispatch/call.hpp"

namespace tenon::dispatch {

/// Where and on what a call runs. After a fallback these are not the call's own.
struct Work {
  core::DeviceState& device;
  TensorSpan inputs;
  /// Null if the op has no shape rule.
  const Specs* specs;
  /// Checked against the specs, or empty.
  TensorSpan targets;
  core::ProfileScope& scope;
};

/// Whether the op has a kernel that might serve the call on `device`.
bool has_kernel(const Call& call, const core::DeviceState& device, const Specs* specs);

/// Whether the call's device has kernels for it, but all were written before an argument that it
/// gives.
bool has_only_older_kernels(const Call& call, const Specs* specs);

/// Tries the kernels in order, and returns whether one served. Each result is its target, or a new
/// tensor that has still to be copied there.
bool run_kernels(const Call& call, const Work& work, Tensors& results);

/// An elementwise op's inputs on the device, promoted and broadcast. Gradients flow through that.
Tensors conform_inputs(const Call& call, const Work& work);

}  // namespace tenon::dispatch
