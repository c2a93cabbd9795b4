// Gives a call's epilogue to the kernel that stores its result, or else runs it afterwards.
#include "kernels/epilogue.hpp"

#include <optional>

#include "kernels/program_body.hpp"

namespace tenon::gpu {
namespace {

/// The result, and the epilogue's other inputs on the device.
constexpr int most_epilogue_operands = 13;
/// A longer one outweighs a pass over the result, and would crowd the kernel's registers.
constexpr std::size_t most_epilogue_steps = 64;

class EpilogueOperands {
 public:
  /// Nothing, if the program is better run by itself.
  static std::optional<EpilogueOperands> of(const TenonProgram& program) {
    const TenonTensor& result = *program.outputs[0];
    // The kernels take signed integers as unsigned ones.
    if (program.step_count > most_epilogue_steps || (result.flags & TENON_TENSOR_CONTIGUOUS) == 0 ||
        !dtypes::inexact.contains(DType{result.dtype})) {
      return {};
    }
    EpilogueOperands own;
    for (const TenonTensor* input : std::span(program.inputs, program.input_count)) {
      if (is_on_host(*input)) continue;
      if (own.count_ == most_epilogue_operands) return {};
      own.tensors_[own.count_++] = input;
    }
    for (int back = 1; back <= result.rank; ++back) {
      std::array<int64, most_epilogue_operands> strides{};
      for (int i = 1; i < own.count_; ++i) {
        const TenonTensor& input = *own.tensors_[i];
        strides[i] = back <= input.rank ? byte_stride(input, input.rank - back) : 0;
      }
      own.axes_.add(result.shape[result.rank - back], strides);
    }
    return own.axes_.axes().size() <= usual_rank && own.axes_.fits_int32() ? std::optional(own)
                                                                           : std::nullopt;
  }

  /// The members of a ProgramEpilogue.
  void add_to(Bytes& parameters, const TenonProgram& program) const {
    for (int i = 0; i < count_; ++i) parameters.add(tensors_[i]->data);
    add_constants(parameters, program);
    add_strides<int32>(parameters, axes_, count_, false, 1, usual_rank);
    parameters.end_word();
  }

  [[nodiscard]] std::string type() const {
    std::string text = "ProgramEpilogue<Body, " + std::to_string(usual_rank);
    for (int i = 1; i < count_; ++i) {
      text += ", " + operand_type(i, DType{tensors_[i]->dtype}, false, Access::single);
    }
    return text + ">";
  }

 private:
  std::array<const TenonTensor*, most_epilogue_operands> tensors_{};
  int count_ = 0;
  Axes<most_epilogue_operands> axes_;
};

/// Returns false, having queued nothing, if the kernel cannot take the program.
bool run_fused(const WholeCall& call, const KernelName& kernel, Grid grid,
               std::span<const std::byte> first) {
  const TenonProgram& program = *call.raw()->epilogue;
  const std::optional operands = EpilogueOperands::of(program);
  if (!operands) return false;
  Bytes parameters;
  parameters.add_slot(first);
  operands->add_to(parameters, program);
  if (parameters.all().size() > most_parameter_bytes) return false;

  Bytes key;
  kernel.add_to(key);
  add_body_key(key, program);
  const auto describe = [&] {
    KernelSource source = kernel.source("tenon::gpu::Fused");
    source.text += "\n#include \"kernels/epilogue_program.cuh\"\n" + body_text(program) +
                   "namespace tenon::gpu {\nusing Fused = " + operands->type() + ";\n}\n";
    return source;
  };
  call.launch_own(key, describe, grid, parameters.all());
  return true;
}

}  // namespace

void run_with_epilogue(const WholeCall& call, const KernelName& kernel, Grid grid,
                       std::span<const std::byte> parameters, bool stores_result) {
  if (stores_result && call.raw()->epilogue != nullptr &&
      run_fused(call, kernel, grid, parameters)) {
    return;
  }
  Bytes both;
  both.add_slot(parameters);
  both.add(uint64{0});
  Bytes key;
  kernel.add_to(key);
  call.launch_own(key, [&] { return kernel.source("tenon::gpu::NoEpilogue"); }, grid, both.all());
  if (stores_result) run_epilogue(call);
}

void run_epilogue(const WholeCall& call) {
  if (call.raw()->epilogue != nullptr) run_program(call.gpu, *call.raw()->epilogue);
}

bool is_epilogue_relu(const WholeCall& call) {
  const TenonProgram* const program = call.raw()->epilogue;
  if (program == nullptr || program->input_count != 1) return false;
  const std::span steps(program->steps, program->step_count);
  const auto is_relu = [](const TenonStep& step) {
    return step.kernel != nullptr && step.kernel->state == &light_step &&
           std::string_view(step.op->name) == "relu";
  };
  // A 16-bit float is widened for the step, and rounded back.
  const TenonDType dtype = program->outputs[0]->dtype;
  const auto keeps_value = [&](const TenonStep& step) {
    return step.kernel == nullptr &&
           (step.dtype == dtype || (step.dtype == TENON_FLOAT32 && size_of(DType{dtype}) == 2));
  };
  return std::ranges::any_of(steps, is_relu) &&
         std::ranges::all_of(
             steps, [&](const TenonStep& step) { return is_relu(step) || keeps_value(step); });
}

}  // namespace tenon::gpu
