// Differentiable: a graph that is recorded as one call.
#include "graph/plan/differentiable.hpp"

#include "autograd/pass.hpp"
#include "core/error.hpp"
#include "graph/capture/tracer.hpp"
#include "graph/ir/interpreter.hpp"
#include "graph/simplify/passes.hpp"

namespace tenon::graph {
namespace {

using namespace core;
using dispatch::borrow_all;
using dispatch::Borrowed;
using dispatch::span_of;
using dispatch::Tensors;
using dispatch::TensorSpan;

constexpr std::size_t backward_graphs_kept = 8;

}  // namespace

/// Gives the gradients of some inputs from those of some outputs. It computes again what it needs
/// of the values between, which costs less than storing and reading them.
struct Differentiable::Backward {
  /// For each output, whether it depends on an input that has a history.
  Needs flows;
  /// For each input, whether its elements are needed, and whether it gets a gradient.
  Needs reads;
  Needs serves;
  /// Its inputs are the node's, the outputs' gradients, and then these.
  std::optional<Executable> executable;
  std::vector<Tensor> parameters;
};

Differentiable::Differentiable(Graph body, DeviceState& device)
    : forward_(std::move(body)), device_(device), backward_({backward_graphs_kept}) {}

void Differentiable::run(TensorSpan inputs, Tensors& results) const {
  const Needs needs = needs_of(inputs);
  const bool records = std::ranges::count(needs, true) != 0;
  const auto backward =
      records ? backward_for(needs, needs, Needs(forward_.graph().outputs.size(), true)) : nullptr;
  if (records && backward == nullptr) {
    results = interpret(forward_.graph(), inputs);
    return;
  }
  {
    const Override off(thread_state.grad_enabled, false);
    results = forward_.run(inputs);
  }
  if (!records) return;
  autograd::Composite::record(shared_from_this(), device_, inputs, backward->reads, results,
                              backward->flows);
}

Tensors Differentiable::gradients(TensorSpan inputs, const Needs& needs, const Needs& wanted,
                                  TensorSpan output_gradients) const {
  Needs given;
  for (const TenonTensor* gradient : output_gradients) given.push_back(gradient != nullptr);
  const auto backward = backward_for(needs, wanted, given);
  if (backward == nullptr) {
    fail(ErrorCode::capture, "a gradient rule that could be captured before no longer can");
  }
  Borrowed arguments(inputs.begin(), inputs.end());
  arguments.insert(arguments.end(), output_gradients.begin(), output_gradients.end());
  for (const Tensor& parameter : backward->parameters) arguments.push_back(parameter.raw());
  Tensors served = backward->executable->run(span_of(arguments));
  Tensors results;
  for (auto next = served.begin(); const bool serves : backward->serves) {
    results.push_back(serves ? std::move(*next++) : Tensor());
  }
  return results;
}

std::shared_ptr<const Differentiable::Backward> Differentiable::backward_for(
    const Needs& needs, const Needs& wanted, const Needs& given) const {
  Key key;
  for (const Needs* flags : {&needs, &wanted, &given}) {
    key.insert(key.end(), flags->begin(), flags->end());
  }
  auto backward = backward_.get(key, [&] {
    try {
      return trace_backward(needs, wanted, given);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::out_of_memory) throw;
      return std::make_shared<Backward>();
    }
  });
  return backward->executable ? backward : nullptr;
}

std::shared_ptr<Differentiable::Backward> Differentiable::trace_backward(const Needs& needs,
                                                                         const Needs& wanted,
                                                                         const Needs& given) const {
  const Graph& body = forward_.graph();
  auto backward = std::make_shared<Backward>();
  const Override recording(thread_state.grad_enabled, true);
  Tracer tracer;
  Tensors served;
  {
    Tensors inputs;
    Borrowed leaves;
    for (const ValueId id : body.inputs) {
      const Tensor& input = inputs.emplace_back(body.placeholder(id));
      tracer.add_argument(input);
      input.set_requires_grad(needs[inputs.size() - 1]);
      if (wanted[inputs.size() - 1]) leaves.push_back(input.raw());
    }
    const Tensors outputs = interpret(body, span_of(borrow_all(inputs)));
    Borrowed roots;
    Tensors seeds;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor seed = body.placeholder(body.outputs[i]);
      tracer.add_argument(seed);
      backward->flows.push_back(outputs[i].requires_grad());
      if (!given[i] || !outputs[i].requires_grad()) continue;
      roots.push_back(outputs[i].raw());
      seeds.push_back(seed);
    }
    const Borrowed raw_seeds = borrow_all(seeds);
    const Tensors gradients = autograd::Pass({sizeof(TenonBackward), roots.data(), raw_seeds.data(),
                                              roots.size(), TENON_BACKWARD_CREATE_GRAPH})
                                  .gradients_of(span_of(leaves));
    for (auto next = gradients.begin(); const bool is_wanted : wanted) {
      const Tensor gradient = is_wanted ? *next++ : Tensor();
      backward->serves.push_back(gradient.defined());
      if (gradient.defined()) served.push_back(gradient);
    }
  }
  Capture capture = tracer.finish(std::move(served));
  Graph& graph = capture.graph;
  remove_dead(graph);
  const std::vector<std::uint32_t> uses = count_uses(graph);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    backward->reads.push_back(uses[graph.inputs[i]] != 0);
  }
  backward->executable.emplace(std::move(graph));
  backward->parameters = std::move(capture.parameters);
  return backward;
}

}  // namespace tenon::graph
