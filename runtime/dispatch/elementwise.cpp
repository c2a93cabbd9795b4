// Elementwise calls: their shape rule, and their translation into a program for a backend's engine.
#include "dispatch/elementwise.hpp"

#include <tenon/call.hpp>

#include "dispatch/copy.hpp"

namespace tenon::dispatch {
namespace {

using namespace core;

DType result_dtype(const Call& call) {
  return call.op().result_dtype(call.dtype().value_or(DType::bool_));
}

std::span<const std::int32_t> operands_of(const TenonStep& step) {
  return {step.operands, static_cast<std::size_t>(step.operand_count)};
}

Tensor call_step(const TenonStep& step, std::span<const Tensor> values) {
  TensorState& first = state(values[step.operands[0]]);
  if (step.kernel == nullptr) return copy_of(first, *first.place, DType{step.dtype});
  Values inputs;
  for (const std::int32_t operand : operands_of(step)) {
    inputs.push_back({TENON_KIND_TENSOR, {.tensor = values[operand].raw()}});
  }
  boost::container::small_vector<TenonAttribute, 4> attributes;
  for (std::size_t i = 0; i < step.op->attribute_count; ++i) {
    attributes.push_back({step.op->attributes[i].name, step.attributes[i]});
  }
  return detail::call_one(
      detail::arguments(first.runtime, static_cast<const KernelRecord*>(step.kernel)->id,
                        {inputs.data(), inputs.size()}, {attributes.data(), attributes.size()}));
}

}  // namespace

Steps::Operand Steps::add(const OpRecord& op, const Choice& choice, const TenonValue* attributes,
                          const Operands& inputs, DType promoted) {
  boost::container::small_vector<std::int32_t, 4> operands;
  for (const Operand& input : inputs) {
    const bool is_condition = op.is_condition(operands.size(), inputs.size());
    operands.push_back((is_condition ? input : cast(cast(input, promoted), choice.working)).value);
  }
  const auto computed = static_cast<TenonDType>(op.result_dtype(choice.working));
  return cast(push({choice.kernel, attributes, nullptr, 0, computed, choice.version},
                   {operands.data(), operands.size()}),
              op.result_dtype(promoted));
}

Steps::Operand Steps::push(TenonStep step, std::span<const std::int32_t> operands) {
  step.operands = operands_.data() + operands_.size();
  step.operand_count = static_cast<std::int32_t>(operands.size());
  steps_.push_back(step);
  for (const std::int32_t operand : operands) operands_.push_back(operand);
  return {next_value_++, DType{step.dtype}};
}

TensorSpec infer_elementwise(const Call& call) {
  TensorSpec output{shape_of(*call.inputs().front()), result_dtype(call)};
  for (const TenonTensor* input : call.inputs().subspan(1)) {
    if (input->rank != 0 && !equal(extents(output.shape), shape_of(*input))) {
      output.shape = broadcast_shapes(output.shape, shape_of(*input));
    }
  }
  return output;
}

std::optional<Strides> common_strides(TensorSpan inputs, Extents shape) {
  if (shape.size() < 2) return {};
  std::optional<Shape> order;
  for (TenonTensor* input : inputs) {
    if (!equal(shape_of(*input), shape)) continue;
    if (state(input).is_contiguous()) return {};
    if (std::ranges::count(strides_of(*input), 0) != 0) continue;
    const Shape own = axes_by_stride(strides_of(*input));
    if (order && *order != own) return {};
    order = own;
  }
  if (!order) return {};
  Strides strides = shape;
  std::int64_t step = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    const auto axis = static_cast<std::size_t>((*order)[i]);
    strides[axis] = step;
    step *= shape[axis];
  }
  return strides;
}

Tensor allocate_elementwise(const Call& call, DeviceState& device, const TensorSpec& output) {
  const Extents shape = extents(output.shape);
  const std::optional<Strides> strides = common_strides(call.inputs(), shape);
  return allocate(call.runtime(), device, output.dtype, shape, strides ? strides->data() : nullptr);
}

bool run_step(const Call& call, const Choice& choice, TensorSpan inputs, TensorState& output) {
  Steps steps(inputs.size(), Steps::operands_for(inputs.size()));
  Steps::Operands operands;
  for (TenonTensor* input : inputs) {
    operands.push_back({static_cast<std::int32_t>(operands.size()), state(input).type()});
  }
  steps.cast(steps.add(call.op(), choice, call.attributes().data(), operands,
                       call.dtype().value_or(choice.working)),
             output.type());
  return run_program(*output.place, inputs, steps.all(), &output);
}

void run_step_by_step(const TenonProgram& program) {
  const std::span steps(program.steps, program.step_count);
  const std::span output_values(program.output_values, program.output_count);
  std::vector<std::size_t> uses(program.input_count + steps.size());
  for (const TenonStep& step : steps) {
    for (const std::int32_t operand : operands_of(step)) ++uses[operand];
  }
  for (const std::int32_t value : output_values) ++uses[value];

  std::vector<Tensor> values;
  values.reserve(uses.size());
  for (TenonTensor* input : std::span(program.inputs, program.input_count)) {
    values.push_back(Tensor::share(input));
  }
  for (const TenonStep& step : steps) {
    values.push_back(call_step(step, values));
    for (const std::int32_t operand : operands_of(step)) {
      if (--uses[operand] == 0) values[operand] = {};
    }
  }
  Tensors results;
  for (const std::int32_t value : output_values) results.push_back(values[value]);
  copy_all({program.outputs, program.output_count}, results);
}

}  // namespace tenon::dispatch
