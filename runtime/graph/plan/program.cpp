// Program: a fused node through which no gradient flows, as work for its device's engine.
#include "graph/plan/program.hpp"

#include "core/error.hpp"
#include "core/profile_scope.hpp"
#include "graph/ir/interpreter.hpp"
#include "graph/ir/kernels.hpp"

namespace tenon::graph {
namespace {

using namespace core;
using dispatch::Borrowed;
using dispatch::span_of;
using dispatch::TensorSpan;

/// As in "fused(multiply, tanh, add)".
std::string name_of(const Graph& body) {
  return body.nodes.size() == 1 ? summary_of(body) : "fused(" + summary_of(body) + ")";
}

}  // namespace

Program::Program(const Node& fused, std::size_t first)
    : body_(*fused.body),
      device_(*fused.device),
      name_(name_of(body_)),
      numbers_(body_.values.size()) {
  std::int32_t next = 0;
  for (const ValueId input : body_.inputs) numbers_[input] = next++;
  if (first != 0) std::swap(numbers_[body_.inputs[0]], numbers_[body_.inputs[first]]);
  for (std::size_t id = 0; id < body_.values.size(); ++id) {
    if (!body_.values[id].constant.defined()) continue;
    constants_.push_back(body_.values[id].constant.raw());
    numbers_[id] = next++;
  }
  const Node& last = body_.nodes.back();
  if (converts(last) || last.has(TENON_OP_ELEMENTWISE)) {
    add_steps(body_.nodes, body_.outputs);
    return;
  }
  reduction_ = &last;
  reducer_ = *find_kernel(body_, last, [](const auto& kernel) {
    return (kernel.flags & TENON_KERNEL_TAKES_PROGRAM) != 0;
  });
  terms_ = core::describe(state(body_.placeholder(last.inputs.front())));
  add_steps({body_.nodes.data(), &last}, {last.inputs.data(), 1});
}

void Program::add_steps(std::span<const Node> chain, std::span<const ValueId> outputs) {
  const auto inputs = static_cast<std::int32_t>(body_.inputs.size() + constants_.size());
  std::size_t operands = outputs.size();
  for (const Node& node : chain) operands += dispatch::Steps::operands_for(node.inputs.size());
  dispatch::Steps& steps = steps_.emplace(inputs, operands);

  for (const Node& node : chain) {
    dispatch::Steps::Operands given;
    for (const ValueId id : node.inputs) given.push_back({numbers_[id], body_.values[id].dtype});
    const DType dtype = body_.values[node.outputs.front()].dtype;
    is_row_major_ = is_row_major_ || node.has(TENON_OP_CAST);
    if (converts(node) || node.has(TENON_OP_BROADCAST)) {
      numbers_[node.outputs.front()] = steps.cast(given.front(), dtype).value;
    } else {
      const dispatch::Choice& choice =
          *find_kernel(body_, node, std::mem_fn(&dispatch::KernelRecord::is_step));
      numbers_[node.outputs.front()] =
          steps.add(*node.op, choice, node.attribute_values().data(), given, *node.dtype).value;
    }
  }
  for (const ValueId id : outputs) {
    // Each output is a step's value of its own.
    const bool is_taken =
        numbers_[id] < inputs || std::ranges::count(output_numbers_, numbers_[id]) != 0;
    output_numbers_.push_back(is_taken ? steps.copy(numbers_[id], body_.values[id].dtype).value
                                       : numbers_[id]);
  }
}

std::optional<Strides> Program::strides_for(TensorSpan operands) const {
  if (is_row_major_ || reduces()) return {};
  return dispatch::common_strides(operands, body_.values[body_.outputs.front()].shape());
}

void Program::run(TensorSpan operands, TensorSpan outputs) const {
  ProfileScope scope(*body_.runtime->raw(), name_.c_str(), device_);
  scope.note_server(about(
      name_, [&] { return reduces() ? reduce(operands, outputs) : compute(operands, outputs); }));
  scope.finish(operands, outputs);
}

TenonProgram Program::describe(TensorSpan operands, TensorSpan outputs) const {
  return {.size = sizeof(TenonProgram),
          .inputs = operands.data(),
          .input_count = operands.size(),
          .steps = steps_->all().data(),
          .step_count = steps_->all().size(),
          .outputs = outputs.data(),
          .output_values = output_numbers_.data(),
          .output_count = outputs.size(),
          .stream = nullptr};
}

std::string_view Program::compute(TensorSpan operands, TensorSpan outputs) const {
  TenonProgram program = describe(operands, outputs);
  program.stream = dispatch::enqueue(device_, operands, outputs);
  if (dispatch::run_program(device_, program)) return device_.backend().plugin;
  dispatch::run_step_by_step(program);
  return {};
}

std::string_view Program::reduce(TensorSpan operands, TensorSpan outputs) const {
  Borrowed inputs{terms_.raw()};
  for (const ValueId id :
       std::span(reduction_->inputs.data(), reduction_->inputs.size()).subspan(1)) {
    inputs.push_back(id != absent ? operands[numbers_[id]] : nullptr);
  }
  TenonProgram program = describe(operands, {inputs.data(), 1});
  dispatch::Frame frame(*body_.runtime->raw(), *reduction_->op, device_, span_of(inputs),
                        reduction_->attribute_values().data());
  frame.show_as(*reducer_.version);
  frame.prepare_kernel(operands, outputs);
  frame.program = &program;
  program.stream = frame.stream;
  if (accepted(reducer_.kernel->run(reducer_.kernel->state, &frame)))
    return reducer_.kernel->plugin;

  const Tensor terms =
      allocate(*body_.runtime->raw(), device_, terms_.dtype(), shape_of(state(terms_)));
  inputs.front() = terms.raw();
  std::ignore = compute(operands, {inputs.data(), 1});
  call_op_into(body_, *reduction_, span_of(inputs), outputs);
  return {};
}

}  // namespace tenon::graph
