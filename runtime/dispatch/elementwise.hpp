// Elementwise calls: their shape rule, and their translation into a program for a backend's engine.
#pragma once

#include "core/error.hpp"
#include "dispatch/call.hpp"

namespace tenon::dispatch {

/// The steps of a program in the making.
class Steps {
 public:
  struct Operand {
    std::int32_t value;
    DType dtype;
  };
  using Operands = boost::container::small_vector<Operand, 4>;

  /// What an op takes at most, with two casts for each input and two for the result.
  static constexpr std::size_t operands_for(std::size_t inputs) { return (3 * inputs) + 2; }

  /// Steps point into their operands, which must therefore never move.
  Steps(std::size_t inputs, std::size_t most_operands)
      : next_value_(static_cast<std::int32_t>(inputs)) {
    operands_.reserve(most_operands);
  }
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  ~Steps() = default;

  /// An op, with the casts that promote its inputs and that lead to and from its kernel's dtype.
  Operand add(const OpRecord& op, const Choice& choice, const TenonValue* attributes,
              const Operands& inputs, DType promoted);
  Operand cast(Operand x, DType to) { return x.dtype == to ? x : copy(x.value, to); }
  /// A cast, even if it changes nothing.
  Operand copy(std::int32_t value, DType to) {
    return push({nullptr, nullptr, nullptr, 0, static_cast<TenonDType>(to), nullptr}, {&value, 1});
  }

  [[nodiscard]] std::span<const TenonStep> all() const { return {steps_.data(), steps_.size()}; }

 private:
  Operand push(TenonStep step, std::span<const std::int32_t> operands);

  boost::container::small_vector<TenonStep, 8> steps_;
  boost::container::small_vector<std::int32_t, 16> operands_;
  std::int32_t next_value_;
};

/// The output of an elementwise call.
TensorSpec infer_elementwise(const Call& call);

/// The strides of an output in the inputs' order of axes, so that none is transposed, if they agree
/// on one that is not row-major.
std::optional<Strides> common_strides(TensorSpan inputs, core::Extents shape);

/// A new output, with those strides.
Tensor allocate_elementwise(const Call& call, core::DeviceState& device, const TensorSpec& output);

/// Returns false if the device's engine declines.
inline bool run_program(const core::DeviceState& device, const TenonProgram& program) {
  TenonError* const error = device.backend().run_program(device.backend().state, &program);
  return error == nullptr || core::accepted(error);
}

/// The same for a program that writes the value of its last step to `output`.
inline bool run_program(core::DeviceState& device, TensorSpan inputs,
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
  return run_program(device, program);
}

/// Runs a step, with the casts around it, as one program. No input may overlap the output,
/// unless it coincides with it. Returns false if the engine declines.
bool run_step(const Call& call, const Choice& choice, TensorSpan inputs, core::TensorState& output);

/// Carries out a program that its engine has declined, as ordinary calls.
void run_step_by_step(const TenonProgram& program);

}  // namespace tenon::dispatch
