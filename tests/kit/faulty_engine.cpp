// The faulty plugin's engine, which interprets programs element by element, and its kernels that
// take programs and keep constants.
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>
#include <tenon/plugin.hpp>

#include "faulty.hpp"

namespace tenon::test {
namespace {

constexpr DTypeSet engine_dtypes = DType::float32 | DType::float16 | DType::bfloat16;

struct Engine {
  static Engine& of(void* state) { return *static_cast<Engine*>(state); }

  std::string fault;
  std::map<const void*, std::vector<float>> by_address{};
};

/// The element that broadcasts to the i-th of a tensor in the shape of `whole`.
void* element_at(const TenonTensor& x, const TenonTensor& whole, std::int64_t i) {
  std::int64_t place = 0;
  for (int back = 1; back <= x.rank; i /= whole.shape[whole.rank - back++]) {
    const int axis = x.rank - back;
    if (x.shape[axis] != 1) place += i % x.shape[axis] * x.strides[axis];
  }
  return static_cast<char*>(x.data) +
         (place * static_cast<std::int64_t>(tenon_dtype_size(x.dtype)));
}

float read_float(const void* element, TenonDType dtype) {
  if (dtype == TENON_FLOAT16) return static_cast<float>(*static_cast<const float16*>(element));
  if (dtype == TENON_BFLOAT16) return static_cast<float>(*static_cast<const bfloat16*>(element));
  return *static_cast<const float*>(element);
}

void write_float(void* element, TenonDType dtype, float x) {
  if (dtype == TENON_FLOAT16) *static_cast<float16*>(element) = float16(x);
  if (dtype == TENON_BFLOAT16) *static_cast<bfloat16*>(element) = bfloat16(x);
  if (dtype == TENON_FLOAT32) *static_cast<float*>(element) = x;
}

float apply_step(char symbol, float a, float b) {
  if (symbol == '+') return a + b;
  if (symbol == '-') return a - b;
  if (symbol == '*') return a * b;
  if (std::isnan(a) || std::isnan(b)) return a + b;
  // Of two zeros, the second counts.
  return symbol == '>' ? std::max(b, a) : std::min(b, a);
}

bool is_understood(const TenonProgram& program) {
  const auto has = [](TenonDType dtype) { return engine_dtypes.contains(DType{dtype}); };
  const auto is_known = [&](const TenonStep& step) {
    return has(step.dtype) && (step.kernel == nullptr || std::strlen(step.kernel->source) == 1);
  };
  return std::ranges::all_of(std::span(program.inputs, program.input_count), has,
                             &TenonTensor::dtype) &&
         std::ranges::all_of(std::span(program.steps, program.step_count), is_known);
}

/// One element of each of a program's values.
class Interpreter {
 public:
  Interpreter(const Engine& engine, const TenonProgram& program, std::int64_t element)
      : fault_(engine.fault), program_(program), element_(element) {
    for (std::size_t i = 0; i < program.input_count; ++i) values_.push_back(load(i));
    for (const TenonStep& step : std::span(program.steps, program.step_count)) {
      values_.push_back(compute(step));
      if (fault_ == "stores_early") store_those_made();
    }
  }

  [[nodiscard]] float output(std::size_t k) const {
    return values_[program_.output_values[fault_ == "outputs_equal_the_first" ? 0 : k]];
  }
  void store(std::size_t k) const {
    const TenonTensor& y = *program_.outputs[k];
    write_float(element_at(y, y, element_), y.dtype, output(k));
  }

 private:
  [[nodiscard]] float load(std::size_t i) const {
    const TenonTensor& x = *program_.inputs[i];
    return read_float(element_at(x, *program_.outputs[0], element_), x.dtype);
  }

  [[nodiscard]] float operand(std::size_t value) const {
    if (fault_ == "stores_early" && value < program_.input_count) return load(value);
    return values_[fault_ == "has_32_registers" ? value % 32 : value];
  }

  [[nodiscard]] float compute(const TenonStep& step) const {
    const float a = operand(step.operands[0]);
    if (step.kernel != nullptr)
      return apply_step(step.kernel->source[0], a, operand(step.operands[1]));
    if (fault_ == "skips_casts" ||
        (fault_ == "skips_bfloat16_casts" && step.dtype == TENON_BFLOAT16))
      return a;
    if (step.dtype == TENON_FLOAT16) return static_cast<float>(float16(a));
    return step.dtype == TENON_BFLOAT16 ? static_cast<float>(bfloat16(a)) : a;
  }

  void store_those_made() const {
    for (std::size_t k = 0; k < program_.output_count; ++k) {
      if (std::cmp_equal(program_.output_values[k] + 1, values_.size())) store(k);
    }
  }

  const std::string& fault_;
  const TenonProgram& program_;
  std::int64_t element_;
  std::vector<float> values_;
};

TenonError* interpret_program(void* state, const TenonProgram* program) {
  const Engine& engine = Engine::of(state);
  const auto has_kernel = [](const TenonStep& step) { return step.kernel != nullptr; };
  const auto ops =
      std::ranges::count_if(std::span(program->steps, program->step_count), has_kernel);
  if (!is_understood(*program) || (engine.fault == "takes_one_op" && ops != 1)) {
    return tenon_error_new(TENON_ERROR_DECLINED, "declined");
  }
  for (std::int64_t i = 0; i < program->outputs[0]->count; ++i) {
    const Interpreter values(engine, *program, i);
    for (std::size_t k = 0; k < program->output_count; ++k) values.store(k);
  }
  return nullptr;
}

float& float_at(const TenonTensor& x, std::int64_t i) {
  return *static_cast<float*>(element_at(x, x, i));
}

/// Twice the first input, which may be a program.
TenonError* run_twice(void* state, TenonCall* call) {
  const Engine& engine = Engine::of(state);
  for (std::int64_t i = 0; i < call->outputs[0]->count; ++i) {
    const std::int64_t from = engine.fault == "prologue_repeats" ? i / 2 * 2 : i;
    float_at(*call->outputs[0], i) =
        2 * (call->program != nullptr ? Interpreter(engine, *call->program, from).output(0)
                                      : float_at(*call->inputs[0], i));
  }
  return nullptr;
}

/// x + 2 * weight. It keeps the second term, and applies an epilogue.
TenonError* run_shift(void* state, TenonCall* call) {
  return guard([&] {
    Engine& engine = Engine::of(state);
    const Tensor weight = Tensor::share(call->inputs[1]);
    const TenonTensor& x = *call->inputs[0];
    const bool keeps_sum = engine.fault == "state_holds_other_input";
    const auto term = [&](std::int64_t i) {
      return (2 * float_at(*weight.raw(), i)) + (keeps_sum ? float_at(x, i) : 0);
    };
    const auto fill = [&](float* terms) {
      for (std::int64_t i = 0; i < x.count; ++i) terms[i] = term(i);
    };
    const float* terms = Context(call).derived<float>(weight, "faulty.terms", {}, x.count, fill);
    if (engine.fault == "state_by_address" && weight.is_frozen()) {
      std::vector<float>& kept = engine.by_address[weight.raw()->data];
      if (std::ssize(kept) != x.count) fill((kept = std::vector<float>(x.count)).data());
      terms = kept.data();
    }
    for (std::int64_t i = 0; i < x.count; ++i) {
      float_at(*call->outputs[0], i) =
          (terms != nullptr ? terms[i] : term(i)) + (keeps_sum ? 0 : float_at(x, i));
    }
    if (call->epilogue != nullptr && engine.fault != "ignores_epilogue")
      check(interpret_program(state, call->epilogue));
  });
}

void add_plain_device(Registry& registry, Engine& engine) {
  auto backend = detail::sized<TenonBackend>();
  backend.device_type = "plain";
  backend.device_count = 1;
  backend.state = &engine;
  backend.allocate = [](void*, std::int32_t, std::size_t bytes, void** result) {
    *result = bytes < (1U << 30) ? std::aligned_alloc(64, bytes) : nullptr;
    return *result != nullptr ? nullptr : tenon_error_new(TENON_ERROR_OUT_OF_MEMORY, "full");
  };
  backend.deallocate = [](void*, std::int32_t, void* memory, std::size_t) { std::free(memory); };
  backend.run_program = interpret_program;
  check(tenon_register_backend(registry.raw(), &backend));
  const auto move = [](void*, const TenonTensor* to, const TenonTensor* from,
                       void*) -> TenonError* {
    std::memcpy(to->data, from->data, from->count * tenon_dtype_size(from->dtype));
    return nullptr;
  };
  for (const auto& [from, to] : {std::pair("cpu", "plain"), {"plain", "cpu"}}) {
    const TenonCopyHandler handler{sizeof handler,   from,    to,  0, 0, 0,
                                   TENON_COPY_BYTES, nullptr, move};
    check(tenon_register_copy(registry.raw(), &handler));
  }
}

}  // namespace

void register_faulty_engine(Registry& registry, const std::string& fault) {
  auto& engine = registry.own<Engine>(Engine{fault});
  add_plain_device(registry, engine);
  for (const auto& [op, symbol] : {std::pair("add", "+"),
                                   {"multiply", "*"},
                                   {"maximum", ">"},
                                   {"minimum", "<"},
                                   {"subtract", fault == "source_is_rubbish" ? "rubbish" : "-"}}) {
    registry.source(op, "plain", symbol, {.dtypes = DType::float32});
  }
  registry.op("faulty.twice", "2 * x")
      .input("x")
      .dtypes(DType::float32)
      .shape([](TensorSpec x) { return x; })
      .define([](Tensor x) { return x * 2; })
      .sample({.shapes = {{3, 5}}});
  registry.op("faulty.shift", "x + 2 * weight")
      .input("x")
      .input("weight")
      .dtypes(DType::float32)
      .shape([](TensorSpec x, Unused) { return x; })
      .define([](Tensor x, Tensor weight) { return x + (weight * 2); })
      .sample({.shapes = {{3, 5}, {3, 5}}});
  auto twice = detail::kernel_record("faulty.twice", "plain", {.takes_program = true});
  auto shift = detail::kernel_record("faulty.shift", "plain", {.takes_epilogue = true});
  twice.state = shift.state = &engine;
  twice.run = run_twice;
  shift.run = run_shift;
  for (const TenonKernel& kernel : {twice, shift})
    check(tenon_register_kernel(registry.raw(), &kernel));
}

}  // namespace tenon::test
