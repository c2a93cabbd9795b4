// Elementwise calls: their shape rule, and their translation into a program for a backend's engine.
#include "dispatch/elementwise.hpp"

namespace tenon::dispatch {
namespace {

using namespace core;

DType result_dtype(const Call& call) {
  return call.op().result_dtype(call.dtype().value_or(DType::bool_));
}

/// The steps of one op, with up to two casts for each input and two for the result.
class Steps {
 public:
  explicit Steps(std::size_t inputs) : next_value_(static_cast<std::int32_t>(inputs)) {
    // Steps point into the operands, which must therefore never move.
    operands_.reserve((3 * inputs) + 2);
  }

  std::int32_t cast(std::int32_t value, DType from, DType to) {
    return from == to ? value : add(nullptr, nullptr, nullptr, {&value, 1}, to);
  }

  std::int32_t add(const TenonOp* op, const TenonKernel* kernel, const TenonValue* attributes,
                   std::span<const std::int32_t> operands, DType dtype) {
    steps_.push_back({kernel, attributes, operands_.data() + operands_.size(),
                      static_cast<std::int32_t>(operands.size()), static_cast<TenonDType>(dtype),
                      op});
    for (const std::int32_t operand : operands) operands_.push_back(operand);
    return next_value_++;
  }

  [[nodiscard]] std::span<const TenonStep> all() const { return {steps_.data(), steps_.size()}; }

 private:
  boost::container::small_vector<TenonStep, 8> steps_;
  boost::container::small_vector<std::int32_t, 16> operands_;
  std::int32_t next_value_;
};

}  // namespace

TensorSpec infer_elementwise(const Call& call) {
  TensorSpec output{shape_of(*call.inputs().front()), result_dtype(call)};
  for (const TenonTensor* input : call.inputs().subspan(1)) {
    if (input->rank != 0 && !equal(extents(output.shape), shape_of(*input))) {
      output.shape = broadcast_shapes(output.shape, shape_of(*input));
    }
  }
  return output;
}

Tensor allocate_elementwise(const Call& call, DeviceState& device, const TensorSpec& output) {
  const Extents shape = extents(output.shape);
  const auto row_major = [&] { return allocate(call.runtime(), device, output.dtype, shape); };
  if (shape.size() < 2) return row_major();
  std::optional<Shape> order;
  for (TenonTensor* input : call.inputs()) {
    if (!equal(shape_of(*input), shape)) continue;
    if (state(input).is_contiguous()) return row_major();
    if (std::ranges::count(strides_of(*input), 0) != 0) continue;
    const Shape own = axes_by_stride(strides_of(*input));
    if (order && *order != own) return row_major();
    order = own;
  }
  if (!order) return row_major();
  Strides strides = output.shape;
  std::int64_t step = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    const auto axis = static_cast<std::size_t>((*order)[i]);
    strides[axis] = step;
    step *= shape[axis];
  }
  return allocate(call.runtime(), device, output.dtype, shape, strides.data());
}

void run_tile(const Call& call, const KernelRecord& kernel, DType working, TensorSpan inputs,
              TensorState& output) {
  const DType promoted = call.dtype().value_or(working);
  const DType result = result_dtype(call);
  const DType computed = call.op().result_dtype(working);

  Steps steps(inputs.size());
  boost::container::small_vector<std::int32_t, 4> operands;
  for (TenonTensor* input : inputs) {
    const auto value = static_cast<std::int32_t>(operands.size());
    operands.push_back(
        call.op().is_condition(operands.size(), inputs.size())
            ? value
            : steps.cast(steps.cast(value, state(input).type(), promoted), promoted, working));
  }
  const std::int32_t value = steps.add(&call.op(), &kernel, call.attributes().data(),
                                       {operands.data(), operands.size()}, computed);
  steps.cast(steps.cast(value, computed, result), result, output.type());
  run_program(*output.place, inputs, steps.all(), &output);
}

}  // namespace tenon::dispatch
