// Elementwise calls: their shape rule, and their translation into a program for a backend's engine.
#pragma once

#include "dispatch/call.hpp"

namespace tenon::dispatch {

/// The output of an elementwise call.
TensorSpec infer_elementwise(const Call& call);

/// A new output, in the inputs' order of axes if they agree on one, so that none is transposed.
Tensor allocate_elementwise(const Call& call, core::DeviceState& device, const TensorSpec& output);

/// Runs a tile kernel, with the casts around it, as one program. No input may overlap the output,
/// unless it coincides with it.
void run_tile(const Call& call, const KernelRecord& kernel, DType working, TensorSpan inputs,
              core::TensorState& output);

}  // namespace tenon::dispatch
