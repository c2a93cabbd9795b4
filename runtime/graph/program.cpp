// Program: a fused node through which no gradient flows, as work for its device's engine.
#include "graph/program.hpp"

#include "core/error.hpp"
#include "core/profile_scope.hpp"
#include "graph/interpreter.hpp"
#include "graph/kernels.hpp"

namespace tenon::graph {
namespace {

using namespace core;
using dispatch::Borrowed;
using dispatch::span_of;
using dispatch::Tensors;
using dispatch::TensorSpan;

/// As in "fused(multiply, tanh, add)".
std::string name_of(const Graph& body) {
  constexpr std::size_t most_named = 6;
  Names names;
  for (const Node& node : body.nodes) {
    if (!is_broadcast(node) && std::ranges::count(names, node.op->name) == 0) {
      names.emplace_back(node.op->name);
    }
  }
  if (names.size() > most_named) {
    names.erase(names.begin() + most_named - 2, names.end() - 1);
    names.emplace(names.end() - 1, "...");
  }
  return body.nodes.size() == 1 ? names.front() : "fused(" + join(names) + ")";
}

}  // namespace

Program::Program(const Node& fused)
    : body_(*fused.body),
      device_(*fused.device),
      name_(name_of(body_)),
      numbers_(body_.values.size()) {
  std::int32_t next = 0;
  for (const ValueId input : body_.inputs) numbers_[input] = next++;
  for (std::size_t id = 0; id < body_.values.size(); ++id) {
    if (!body_.values[id].constant.defined()) continue;
    constants_.push_back(body_.values[id].constant.raw());
    numbers_[id] = next++;
  }
  const Node& last = body_.nodes.back();
  if (is_cast(last) || last.has(TENON_OP_ELEMENTWISE)) {
    add_steps(body_.nodes, body_.outputs);
    return;
  }
  reduction_ = &last;
  reducer_ = *find_kernel(body_, last, takes_program);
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
    is_row_major_ = is_row_major_ || is_cast(node);
    if (is_cast(node) || is_broadcast(node)) {
      numbers_[node.outputs.front()] = steps.cast(given.front(), dtype).value;
    } else {
      const dispatch::Choice& choice =
          *find_kernel(body_, node, std::mem_fn(&dispatch::KernelRecord::is_step));
      numbers_[node.outputs.front()] =
          steps.add(*node.op, choice, node.attribute_values().data(), given, *node.dtype).value;
    }
  }
  for (const ValueId id : outputs) {
    outputs_.push_back(&body_.values[id]);
    // Each output is a step's value of its own.
    const bool is_taken =
        numbers_[id] < inputs || std::ranges::count(output_numbers_, numbers_[id]) != 0;
    output_numbers_.push_back(is_taken ? steps.copy(numbers_[id], body_.values[id].dtype).value
                                       : numbers_[id]);
  }
}

void Program::run(TensorSpan inputs, TensorSpan spares, Tensors& results) const {
  ProfileScope scope(*body_.runtime->raw(), name_.c_str(), device_);
  Borrowed operands(inputs.begin(), inputs.end());
  operands.insert(operands.end(), constants_.begin(), constants_.end());
  about(name_, [&] {
    if (reduction_ != nullptr) {
      reduce(operands, results);
    } else {
      compute(operands, spares, results);
    }
  });
  if (scope) scope.finish(span_of(operands), span_of(dispatch::borrow_all(results)));
}

TenonProgram Program::describe(const Borrowed& operands, TensorSpan outputs) const {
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

void Program::compute(const Borrowed& operands, TensorSpan spares, Tensors& results) const {
  const Extents shape = outputs_.front()->shape();
  const std::optional<Strides> strides =
      is_row_major_ ? std::nullopt : dispatch::common_strides(span_of(operands), shape);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    TenonTensor* spare = i < spares.size() ? spares[i] : nullptr;
    const bool fits = spare != nullptr && (strides ? equal(strides_of(*spare), extents(*strides))
                                                   : state(spare).is_contiguous());
    results.push_back(fits ? Tensor::share(spare)
                           : allocate(*body_.runtime->raw(), device_, outputs_[i]->dtype, shape,
                                      strides ? strides->data() : nullptr));
  }
  const Borrowed outputs = dispatch::borrow_all(results);
  TenonProgram program = describe(operands, span_of(outputs));
  program.stream = dispatch::enqueue(device_, span_of(operands), span_of(outputs));
  check(device_.backend().run_program(device_.backend().state, &program));
}

void Program::reduce(const Borrowed& operands, Tensors& results) const {
  Borrowed inputs{terms_.raw()};
  for (const ValueId id :
       std::span(reduction_->inputs.data(), reduction_->inputs.size()).subspan(1)) {
    inputs.push_back(id != absent ? operands[numbers_[id]] : nullptr);
  }
  for (const ValueId id : reduction_->outputs) {
    const Value& output = body_.values[id];
    results.push_back(allocate(*body_.runtime->raw(), device_, output.dtype, output.shape()));
  }
  const Borrowed outputs = dispatch::borrow_all(results);
  TenonProgram program = describe(operands, {inputs.data(), 1});
  dispatch::Frame frame(*body_.runtime->raw(), *reduction_->op, device_, span_of(inputs),
                        reduction_->attribute_values().data());
  frame.show_as(*reducer_.version);
  frame.outputs = outputs.data();
  frame.output_count = outputs.size();
  frame.is_kernel = true;
  frame.program = &program;
  frame.stream = program.stream = dispatch::enqueue(device_, span_of(operands), span_of(outputs));
  if (accepted(reducer_.kernel->run(reducer_.kernel->state, &frame))) return;

  results.clear();
  Tensors terms;
  compute(operands, {}, terms);
  inputs.front() = terms.front().raw();
  call_op(body_, *reduction_, span_of(inputs), results);
}

}  // namespace tenon::graph
