// The elementwise engine: launches a program as one kernel, whose text it writes on first use.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory_resource>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backend/gpu.hpp"
#include "kernels/program_plan.hpp"
#include "kernels/strides.hpp"

namespace tenon::gpu {
namespace {

std::span<TenonTensor* const> inputs_of(const TenonProgram& program) {
  return {program.inputs, program.input_count};
}

std::span<const TenonStep> steps_of(const TenonProgram& program) {
  return {program.steps, program.step_count};
}

std::span<const std::int32_t> operands_of(const TenonStep& step) {
  return {step.operands, static_cast<std::size_t>(step.operand_count)};
}

std::span<const TenonValue> attributes_of(const TenonStep& step) {
  return {step.attributes, step.op != nullptr ? step.op->attribute_count : 0};
}

/// The dtype in which a step gets one of its attributes.
DType dtype_of_attribute(const TenonStep& step, const TenonValue& attribute) {
  switch (attribute.kind) {
    case TENON_KIND_BOOL: return DType::bool_;
    case TENON_KIND_INTEGER: return DType::int64;
    case TENON_KIND_UNSIGNED: return DType::uint64;
    case TENON_KIND_REAL: return DType::float64;
    case TENON_KIND_COMPLEX: return DType::complex128;
    default:
      throw Error(ErrorCode::unsupported,
                  std::string("the attribute \"") +
                      step.op->attributes[&attribute - step.attributes].name +
                      "\" is not a bool or a number, which is all that source text can take; give "
                      "the op a kernel for whole calls");
  }
}

/// Writes the Body that program.cuh describes. Value number `i` is its variable `vi`.
class BodyText {
 public:
  explicit BodyText(const TenonProgram& program) {
    for (const TenonTensor* input : inputs_of(program)) add_input(*input);
    for (const TenonStep& step : steps_of(program)) add_step(step);
    for (std::size_t i = 0; i < program.output_count; ++i) {
      const std::string name = "y" + std::to_string(i);
      parameters_ += ", " + stored_type(DType{program.outputs[i]->dtype}) + "& " + name;
      statements_ += "    " + name + " = v" + std::to_string(program.output_values[i]) + ";\n";
    }
  }

  [[nodiscard]] std::string text() const {
    return includes_ + steps_ + "#line 1 \"program\"\nnamespace tenon::gpu {\nstruct Body {\n" +
           "  static constexpr int constant_words = " + std::to_string(words_ + 1) + ";\n" +
           "  static TENON_DEVICE void run(" + parameters_ + ") {\n" + statements_ + "  }\n};\n}\n";
  }

 private:
  static std::string stored_type(DType dtype) { return std::string(type_name(dtype)); }
  static std::string cast(DType dtype, const std::string& value) {
    return "cast<" + (dtype == DType::bool_ ? "bool" : stored_type(dtype)) + ">(" + value + ")";
  }

  std::string constant(DType dtype) {
    const std::string place = "(constants + " + std::to_string(words_) + ")";
    words_ += (size_of(dtype) + 7) / 8;
    return "constant<" + stored_type(dtype) + ">" + place;
  }

  [[nodiscard]] std::string next_number() const { return std::to_string(is_result_.size()); }

  void add_value(DType dtype, const std::string& value) {
    statements_ += "    const auto v" + next_number() + " = " + cast(dtype, value) + ";\n";
    is_result_.push_back(false);
  }

  void add_input(const TenonTensor& input) {
    const DType dtype{input.dtype};
    const std::string name = "x" + next_number();
    if (!is_on_host(input)) parameters_ += ", " + stored_type(dtype) + " " + name;
    add_value(dtype, is_on_host(input) ? constant(dtype) : name);
  }

  void add_step(const TenonStep& step) {
    std::string arguments;
    for (const std::int32_t operand : operands_of(step)) {
      arguments += (arguments.empty() ? "v" : ", v") + std::to_string(operand);
    }
    for (const TenonValue& attribute : attributes_of(step)) {
      const DType given = dtype_of_attribute(step, attribute);
      arguments += ", " + cast(given, constant(given));
    }
    const DType dtype{step.dtype};
    if (step.kernel == nullptr) {
      const bool is_result = is_result_[static_cast<std::size_t>(step.operands[0])];
      if (is_result) arguments = "cast_result<" + stored_type(dtype) + ">(" + arguments + ")";
      return add_value(dtype, arguments);
    }

    // A header cannot be included inside the step's namespace.
    std::string_view source = step.kernel->source;
    int line = 1;
    for (; source.starts_with("#include") && source.find('\n') != std::string_view::npos; ++line) {
      const std::size_t length = source.find('\n') + 1;
      includes_ += source.substr(0, length);
      source.remove_prefix(length);
    }
    const std::string space = "tenon::step" + next_number();
    steps_ += "namespace " + space + " {\n#line " + std::to_string(line) + " \"source\"\n";
    steps_ += source;
    steps_ += "\n}\n";
    add_value(dtype, space + "::apply(" + arguments + ")");
    is_result_.back() = true;
  }

  std::string includes_ = "#include \"kernels/program.cuh\"\n";
  std::string steps_;
  std::string parameters_ = "const uint64* constants";
  std::string statements_;
  /// For each value, whether a step with a kernel made it.
  std::vector<bool> is_result_;
  std::size_t words_ = 0;
};

KernelSource describe(const TenonProgram& program, const ProgramPlan& plan) {
  const ProgramPlan::Loop& loop = plan.loop;
  std::string type = loop.is_tiled != 0 ? "Tiles<Body, int" : "Rows<Body, int";
  type += std::to_string(8 * loop.index_bytes);
  for (const int n : {loop.max_rank, loop.shape[0], loop.shape[1]})
    type += ", " + std::to_string(n);
  int number = 0;
  for (const ProgramPlan::Operand& operand : plan.operands) {
    constexpr std::array accesses{"single", "packed", "staged"};
    type += ", Operand<" + std::to_string(number++) + ", ";
    type += type_name(DType{operand.tensor->dtype});
    type += operand.is_output ? ", true, Access::" : ", false, Access::";
    type += accesses[static_cast<std::size_t>(operand.access)];
    type += ">";
  }
  return {BodyText(program).text() + "namespace tenon::gpu {\nusing Loop = " + type + ">;\n}\n",
          "tenon::gpu::Loop::run"};
}

/// All that `describe` reads. A kernel record never changes, so its address stands for its text.
std::pmr::string key_of(const TenonProgram& program, const ProgramPlan& plan,
                        std::pmr::memory_resource* memory) {
  std::pmr::string key(memory);
  key.reserve(256);
  const auto add = [&](const auto&... values) {
    (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  };
  add("program", plan.loop, std::array{program.input_count, program.step_count});
  for (const TenonTensor* input : inputs_of(program)) add(input->dtype, is_on_host(*input));
  for (const TenonStep& step : steps_of(program)) {
    add(reinterpret_cast<std::uintptr_t>(step.kernel), step.dtype, step.operand_count);
    for (const std::int32_t operand : operands_of(step)) add(operand);
    for (const TenonValue& attribute : attributes_of(step)) add(attribute.kind);
  }
  for (const std::int32_t value : std::span(program.output_values, program.output_count))
    add(value);
  for (const ProgramPlan::Operand& operand : plan.operands) add(operand.access);
  return key;
}

/// The bytes of a loop's Parameters, whose arrays have lengths that only the program knows.
class Parameters {
 public:
  /// Every member starts at a multiple of its own size, up to 8, without padding.
  void add_bytes(const void* data, std::size_t count) { std::memcpy(extend(count), data, count); }
  void add_zeros(std::size_t count) { std::memset(extend(count), 0, count); }
  template <class T>
  void add(const T& value) {
    add_bytes(static_cast<const void*>(&value), sizeof(T));
  }
  void end_word() { add_zeros(-size_ % 8); }

  [[nodiscard]] std::span<const std::byte> bytes() const { return {bytes_.data(), size_}; }

 private:
  std::byte* extend(std::size_t count) {
    if (count > bytes_.size() - size_) {
      throw Error(ErrorCode::unsupported,
                  "the operands, axes and attributes of this elementwise work exceed the 4096 "
                  "bytes that a GPU kernel can take; split it, or make the operands contiguous");
    }
    return bytes_.data() + std::exchange(size_, size_ + count);
  }

  std::size_t size_ = 0;
  std::array<std::byte, 4096> bytes_;
};

void add_constants(Parameters& parameters, const TenonProgram& program) {
  for (const TenonTensor* input : inputs_of(program)) {
    if (!is_on_host(*input)) continue;
    parameters.add_bytes(input->data, size_of(DType{input->dtype}));
    parameters.end_word();
  }
  for (const TenonStep& step : steps_of(program)) {
    for (const TenonValue& attribute : attributes_of(step)) {
      const DType dtype = dtype_of_attribute(step, attribute);
      if (dtype == DType::bool_) {
        parameters.add(uint64{attribute.as.integer != 0 ? 1U : 0U});
      } else {
        parameters.add_bytes(&attribute.as, size_of(dtype));
      }
    }
  }
  // An array cannot be empty.
  parameters.add(uint64{0});
}

/// Adds the members that follow the constants, and gives the count of blocks.
template <class Index>
int64 add_layout(Parameters& parameters, const ProgramPlan& plan) {
  const std::span<const ProgramPlan::Axis> axes = plan.axes();
  const bool is_tiled = plan.loop.is_tiled != 0;
  const auto add = [&](auto... values) { (parameters.add(static_cast<Index>(values)), ...); };
  const auto add_strides = [&](const ProgramPlan::Axis& axis, int64 step) {
    for (const ProgramPlan::Operand& operand : plan.operands)
      add(plan.stride(operand, axis) * step);
  };
  // The loops count packs or tiles, which span several elements of the first axes.
  const auto step = [&](std::size_t i) -> int64 {
    return i < (is_tiled ? 2 : 1) ? plan.loop.shape[i] : 1;
  };
  const auto steps = [&](std::size_t i) {
    return is_tiled ? divide_up(axes[i].size, step(i)) : axes[i].size / step(i);
  };

  int64 count = 1;
  for (std::size_t i = 0; i < axes.size(); ++i) count *= steps(i);
  if (is_tiled) {
    add(count, axes[0].size, axes[1].size);
    add_strides(axes[0], 1);
    add_strides(axes[1], 1);
  } else {
    add(count, axes[0].size % step(0));
  }
  add(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    parameters.add(divisor<Index>(steps(i)));
    add_strides(axes[i], step(i));
    if (is_tiled) add(i == 0 ? step(0) : 0, i == 1 ? step(1) : 0);
  }
  const std::size_t axis_bytes =
      sizeof(Divisor<Index>) + sizeof(Index) * (plan.operands.size() + (is_tiled ? 2 : 0));
  parameters.add_zeros((static_cast<std::size_t>(plan.loop.max_rank) - axes.size()) * axis_bytes);
  parameters.end_word();
  return is_tiled ? count : divide_up(count, program_threads * plan.loop.shape[1]);
}

}  // namespace

void run_program(Gpu& gpu, const TenonProgram& program) {
  // Only a program of dozens of steps outgrows this.
  std::array<std::byte, 4096> room;
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size(),
                                             std::pmr::new_delete_resource());
  const ProgramPlan plan(program, &memory);

  Parameters parameters;
  for (const ProgramPlan::Operand& operand : plan.operands) parameters.add(operand.tensor->data);
  add_constants(parameters, program);
  const int64 blocks = plan.loop.index_bytes == 4 ? add_layout<int32>(parameters, plan)
                                                  : add_layout<int64>(parameters, plan);

  const Queue queue{program.outputs[0]->device.index, program.stream};
  gpu.launch_bytes(
      queue, key_of(program, plan, &memory), [&] { return describe(program, plan); },
      {std::min(blocks, gpu.properties(queue.device).max_blocks), program_threads},
      parameters.bytes());
}

}  // namespace tenon::gpu
