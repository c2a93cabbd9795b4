// Function: a host's function after its capture.
#include "graph/function.hpp"

#include <tenon/ops/conversion.hpp>
#include <unordered_set>

#include "core/error.hpp"

namespace tenon::graph {

using namespace core;
using dispatch::Tensors;
using dispatch::TensorSpan;

Tensors Function::run(TensorSpan arguments) const {
  variables_.check_independent(arguments, parameters_);
  dispatch::Borrowed inputs(arguments.begin(), arguments.end());
  for (const Tensor& parameter : parameters_) inputs.push_back(parameter.raw());
  Tensors results = executable_.run(dispatch::span_of(inputs));
  if (thread_state.tracer == nullptr) separate(dispatch::span_of(inputs), results);
  for (const Tensor& result : results) state(result).runtime->check_enabled(result.dtype());
  return results;
}

/// The passes may have made a result the same tensor as an input, a constant or another result.
void Function::separate(TensorSpan inputs, Tensors& results) const {
  std::unordered_set<const Storage*> taken;
  for (Tensor& result : results) {
    const TensorState& own = state(result);
    bool is_shared = result.is_read_only() || (!own.is_contiguous() && overlaps_itself(own));
    if (!own.references.unique() || !own.storage->references.unique()) {
      if (taken.empty()) {
        for (TenonTensor* input : inputs) taken.insert(state(input).storage);
      }
      // Besides those, only what has been saved for its gradient may rightly share its memory.
      is_shared = is_shared || !taken.insert(own.storage).second;
    }
    if (is_shared) result = clone(result);
  }
}

Tensors call_function(const TenonFunctionCall& call, TensorSpan arguments) {
  if (call.function == nullptr) fail(ErrorCode::invalid_argument, "the function is null");
  TenonTensorList list{};
  const detail::Owner owner(&list, tenon_tensor_list_release);
  check(call.function(call.state, arguments.data(), arguments.size(), &list));
  Tensors results;
  for (TenonTensor* result : std::span(list.tensors, list.count)) {
    results.push_back(Tensor::share(&checked_tensor(result, "a result of the function")));
  }
  return results;
}

Capture capture(const TenonFunctionCall& call, TensorSpan parameters) {
  Tracer tracer;
  Tensors results;
  {
    Tensors arguments;
    for (TenonTensor* given : required_array(call.arguments, call.argument_count, "arguments")) {
      Tensor& argument = arguments.emplace_back();
      if (given == nullptr) continue;
      const TensorState& like = checked_tensor(given, "an argument");
      argument = placeholder(*like.runtime, *like.place, like.type(), shape_of(like));
      argument.set_requires_grad(like.requires_grad());
      tracer.add_argument(argument);
    }
    for (TenonTensor* parameter : parameters) {
      tracer.add_parameter(Tensor::share(&checked_tensor(parameter, "a parameter")));
    }
    results = call_function(call, dispatch::span_of(dispatch::borrow_all(arguments)));
  }
  return tracer.finish(std::move(results));
}

TenonTensorList export_list(Tensors&& tensors) {
  const TenonTensorList list{new TenonTensor*[tensors.size()], tensors.size()};
  std::ranges::transform(tensors, list.tensors, &Tensor::release);
  return list;
}

}  // namespace tenon::graph
