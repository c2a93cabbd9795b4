// The elementwise engine: each program becomes one kernel in OpenCL C. It computes in float32,
// stores that and the 16-bit floats, and declines all else.
#include <algorithm>
#include <bit>
#include <sstream>

#include "device.hpp"

namespace opencl {
namespace {

using tenon::DType;

constexpr tenon::DTypeSet stored = DType::float32 | DType::float16 | DType::bfloat16;

/// The language of this engine's steps: an expression of the operands a, b and c.
constexpr std::pair<const char*, const char*> steps[] = {
    {"add", "a + b"},
    {"subtract", "a - b"},
    {"multiply", "a * b"},
    {"divide", "a / b"},
    {"negative", "-a"},
    {"maximum", "greater(a, b)"},
    {"minimum", "lesser(a, b)"},
    {"clip", "lesser(greater(a, b), c)"},
    {"relu", "greater(a, 0)"},
    {"exp", "exp(a)"},
    {"sqrt", "sqrt(a)"},
    {"tanh", "tanh(a)"},
    {"erf", "erf(a)"},
    {"sigmoid", "1 / (1 + exp(-a))"},
};

constexpr const char* prelude = R"(
#pragma OPENCL FP_CONTRACT OFF
// Unlike fmax and fmin, they pass NaN on.
float greater(float a, float b) { return a > b || isnan(a) ? a : b; }
float lesser(float a, float b) { return a < b || isnan(a) ? a : b; }

float load_float32(global const void* block, long i) { return ((global const float*)block)[i]; }
float load_float16(global const void* block, long i) { return vload_half(i, (global const half*)block); }
float load_bfloat16(global const void* block, long i) {
  return as_float((uint)((global const ushort*)block)[i] << 16);
}

float to_float32(float x) { return x; }
float to_float16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return vload_half(0, (half*)&bits);
}
float to_bfloat16(float x) {
  return isnan(x) ? NAN : as_float((as_uint(x) + 0x7FFF + (as_uint(x) >> 16 & 1)) & 0xFFFF0000);
}

void store_float32(global void* block, long i, float x) { ((global float*)block)[i] = x; }
void store_float16(global void* block, long i, float x) { vstore_half_rte(x, i, (global half*)block); }
void store_bfloat16(global void* block, long i, float x) { ((global ushort*)block)[i] = as_uint(x) >> 16; }

// The words start with the count, the rank and the shape.
long locate(global const long* words, int layout) {
  long rest = get_global_id(0), place = words[layout];
  for (int axis = words[1] - 1; axis > 0; rest /= words[2 + axis--])
    place += rest % words[2 + axis] * words[layout + 1 + axis];
  return words[1] == 0 ? place : place + rest * words[layout + 1];
}
)";

/// Shapes, strides and numbers travel as words, so one kernel serves all of them.
class Launch {
 public:
  explicit Launch(const TenonTensor& output) : rank_(output.rank), count_(output.count) {
    words_ = {count_, rank_};
    words_.insert(words_.end(), output.shape, output.shape + rank_);
  }

  void load(TenonTensor* input) {
    body_ << "float v" << values_++ << " = ";
    if (tenon::Device(input->device) == tenon::Cpu{}) {
      body_ << "as_float((int)words[" << next_operand() << "]);\n";
      words_.push_back(std::bit_cast<std::int32_t>(tenon::Tensor::share(input).item<float>()));
      words_.resize(words_.size() + rank_);
    } else {
      body_ << "load_" << tenon_dtype_name(input->dtype) << '(' << element_of(input) << ");\n";
    }
  }

  void compute(const TenonStep& step) {
    body_ << "float v" << values_ << "; { ";
    for (int i = 0; i < step.operand_count; ++i)
      body_ << "float " << "abc"[i] << " = v" << step.operands[i] << "; ";
    body_ << 'v' << values_++ << " = to_" << tenon_dtype_name(step.dtype) << '('
          << (step.kernel != nullptr ? step.kernel->source : "a") << "); }\n";
  }

  void store(const TenonTensor* output, std::int32_t value) {
    body_ << "store_" << tenon_dtype_name(output->dtype) << '(' << element_of(output) << ", v"
          << value << ");\n";
  }

  void run(Device& device, void* stream) {
    std::string source = prelude + std::string("kernel void run(global const long* words");
    for (std::size_t i = 0; i < tensors_.size(); ++i)
      source += ", global void* block" + std::to_string(i);
    source += ") {\nif (get_global_id(0) >= words[0]) return;\n" + body_.str() + "}";
    device.launch(stream, source, count_, words_, tensors_);
  }

 private:
  /// Where its words are: each operand has one more than the rank.
  std::string next_operand() { return "1 + (1 + words[1]) * " + std::to_string(++operands_); }

  std::string element_of(const TenonTensor* tensor) {
    add_layout(words_, *tensor, rank_);
    tensors_.push_back(tensor);
    return "block" + std::to_string(tensors_.size() - 1) + ", locate(words, " + next_operand() +
           ")";
  }

  int rank_;
  std::int64_t count_;
  int values_ = 0;
  int operands_ = 0;
  std::vector<cl_long> words_;
  std::vector<const TenonTensor*> tensors_;
  std::ostringstream body_;
};

/// A copy in any layout is a program of one cast.
TenonError* convert(void* state, const TenonTensor* target, const TenonTensor* source,
                    void* stream) {
  TenonTensor* const tensors[] = {const_cast<TenonTensor*>(source),
                                  const_cast<TenonTensor*>(target)};
  const std::int32_t values[] = {0, 1};
  const TenonStep cast{nullptr, nullptr, &values[0], 1, target->dtype, nullptr};
  const TenonProgram program{sizeof program, &tensors[0], 1, &cast, 1,
                             &tensors[1],    &values[1],  1, stream};
  return run_program(state, &program);
}

}  // namespace

TenonError* run_program(void* state, const TenonProgram* program) {
  const std::span inputs(program->inputs, program->input_count);
  const std::span all_steps(program->steps, program->step_count);
  const auto is_stored = [](TenonDType dtype) { return stored.contains(DType{dtype}); };
  if (!std::ranges::all_of(inputs, is_stored, &TenonTensor::dtype) ||
      !std::ranges::all_of(all_steps, is_stored, &TenonStep::dtype) ||
      std::ranges::any_of(all_steps,
                          [](const TenonStep& step) { return step.operand_count > 3; })) {
    return tenon_error_new(TENON_ERROR_DECLINED, "the engine has only float32 and 16-bit floats");
  }
  return guard([&] {
    // All is loaded before anything is stored, as an output may lie on an input.
    Launch launch(*program->outputs[0]);
    for (TenonTensor* input : inputs) launch.load(input);
    for (const TenonStep& step : all_steps) launch.compute(step);
    for (std::size_t i = 0; i < program->output_count; ++i)
      launch.store(program->outputs[i], program->output_values[i]);
    launch.run(*static_cast<Device*>(state), program->stream);
  });
}

void add_engine(tenon::Registry& registry, Device& device) {
  for (const auto& [op, source] : steps)
    registry.source(op, "opencl", source, {.dtypes = DType::float32});
  const TenonCopyHandler handler{
      sizeof handler, "opencl", "opencl", stored.bits(), stored.bits(), 0, 0, &device, convert};
  tenon::check(tenon_register_copy(registry.raw(), &handler));
}

}  // namespace opencl
