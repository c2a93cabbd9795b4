// Elementwise calls: their shape rule, and their translation into a program for a backend's engine.
#pragma once

#include "dispatch/call.hpp"

namespace tenon::dispatch {

/// The output of an elementwise call.
TensorSpec infer_elementwise(const Call& call);

/// A new output, in the inputs' order of axes if they agree on one, so that none is transposed.
Tensor allocate_elementwise(const Call& call, core::DeviceState& device, const TensorSpec& output);

/// Has the device's engine write the value of the last step to `output`.
inline void run_program(core::DeviceState& device, TensorSpan inputs,
                        std::span<const TenonStep> steps, TenonTensor* output) {
  const auto last = static_cast<std::int32_t>(inputs.size() + steps.size() - 1);
  const TenonProgram program{.size = sizeof(TenonProgram),
                             .inputs = inputs.data(),
                             .input_count = inputs.size(),
                             .steps = steps.data(),
                             .step_count = steps.size(),
                             .outputs = &output,
                             .output_values = &last,
                             .output_count = 1,
                             .stream = enqueue(device, inputs, {&output, 1})};
  check(device.backend().run_program(device.backend().state, &program));
}

/// Runs a tile kernel, with the casts around it, as one program. No input may overlap the output,
/// unless it coincides with it.
void run_tile(const Call& call, const KernelRecord& kernel, DType working, TensorSpan inputs,
              core::TensorState& output);

}  // namespace tenon::dispatch
