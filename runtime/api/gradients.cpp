// Gradients in the C ABI.
#include "autograd/pass.hpp"
#include "core/error.hpp"
#include "core/floating_point.hpp"
#include "dispatch/copy.hpp"
#include "graph/capture/tracer.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

/// Null for a tensor that needs no gradient. One that was computed from a leaf is an error.
autograd::Leaf* leaf_of(TensorState& tensor, const char* advice) {
  if (!tensor.requires_grad()) {
    if (thread_state.tracer != nullptr && !tensor.is_placeholder) {
      thread_state.tracer->watch_history(Tensor::share(&tensor));
    }
    return nullptr;
  }
  autograd::Node& node = autograd::Node::of(tensor.origin);
  if (node.op() != nullptr) {
    fail(ErrorCode::gradient, "the tensor is no leaf, but a result of {}; {}", node.op()->name,
         advice);
  }
  return static_cast<autograd::Leaf*>(&node);
}

void set_gradient(autograd::Leaf& leaf, const Tensor& gradient) {
  if (thread_state.tracer != nullptr) return thread_state.tracer->set_gradient(leaf, gradient);
  leaf.set_gradient(gradient.defined() ? alias(state(gradient)) : gradient);
}

/// Inside a transform a pass is recorded, or its result would seem constant.
template <class Body>
TenonError* run_pass(const char* subject, const TenonBackward* request, const Body& body) {
  return guard([&] {
    about(subject, [&] {
      TenonBackward terms = read_sized(request, "pass");
      if (thread_state.is_differentiated && thread_state.grad_enabled)
        terms.flags |= TENON_BACKWARD_CREATE_GRAPH;
      const FloatingPointScope floating_point;
      const Override recording(thread_state.grad_enabled,
                               (terms.flags & TENON_BACKWARD_CREATE_GRAPH) != 0);
      const auto inside = enter_op();
      autograd::Pass pass(terms);
      body(pass);
    });
  });
}

}  // namespace

int32_t tenon_tensor_requires_grad(const TenonTensor* tensor) {
  return tensor != nullptr && static_cast<const TensorState*>(tensor)->requires_grad() ? 1 : 0;
}

TenonError* tenon_tensor_set_requires_grad(TenonTensor* tensor, int32_t required) {
  return guard([&] {
    TensorState& own = checked_tensor(tensor, "the tensor");
    if ((required != 0) == own.requires_grad()) return;
    if (own.requires_grad() && leaf_of(own, "use detach") != nullptr) {
      graph::forbid_in_capture("stop a leaf's gradient", "use detach");
      own.origin = {};
      return;
    }
    if (!dtypes::inexact.contains(own.type())) {
      fail(ErrorCode::dtype, "only a floating or complex tensor can have a gradient, not {}",
           own.type());
    }
    own.origin = {autograd::Node::Handle(new autograd::Leaf(own))};
  });
}

TenonError* tenon_tensor_grad(TenonTensor* tensor, TenonTensor** result) {
  return guard([&] {
    required(result, "result");
    auto* leaf = leaf_of(checked_tensor(tensor, "the tensor"), "use tenon::grad");
    graph::Tracer* const tracer = thread_state.tracer;
    if (leaf == nullptr) {
      *result = nullptr;
    } else {
      *result = (tracer != nullptr ? tracer->gradient_of(*leaf) : leaf->gradient()).release();
    }
  });
}

TenonError* tenon_tensor_set_grad(TenonTensor* tensor, TenonTensor* gradient) {
  return guard([&] {
    TensorState& own = checked_tensor(tensor, "the tensor");
    auto* leaf = leaf_of(own, "only leaves keep a gradient");
    if (gradient == nullptr) {
      if (leaf != nullptr) set_gradient(*leaf, {});
      return;
    }
    if (leaf == nullptr) fail(ErrorCode::gradient, "set_grad: the tensor needs no gradient");
    const TensorState& given = checked_tensor(gradient, "the gradient");
    dispatch::check_runtime(given, own.runtime);
    if (!equal(shape_of(given), shape_of(own)) || given.dtype != own.dtype ||
        given.place != own.place) {
      fail(ErrorCode::gradient, "set_grad: the tensor is {} {} on {}, but the gradient {} {} on {}",
           own.type(), Shape(shape_of(own)), own.place->name(), given.type(),
           Shape(shape_of(given)), given.place->name());
    }
    set_gradient(*leaf, Tensor::share(gradient));
  });
}

int32_t tenon_grad_enabled() { return core::thread_state.grad_enabled ? 1 : 0; }

int32_t tenon_set_grad_enabled(int32_t enabled) {
  return std::exchange(thread_state.grad_enabled, enabled != 0) ? 1 : 0;
}

TenonError* tenon_backward(const TenonBackward* pass) {
  return run_pass("backward", pass, [](autograd::Pass& backward) {
    if (thread_state.grad_enabled && thread_state.is_differentiated) {
      fail(ErrorCode::gradient, "what a leaf keeps has no derivative in jvp or jacobian; use grad");
    }
    if (thread_state.grad_enabled) {
      fail(ErrorCode::gradient,
           "with create_graph, a leaf and its gradient would keep each other alive; use grad");
    }
    // If a rule fails, no leaf has changed.
    for (auto& [leaf, gradient] : backward.gradients_of_leaves()) {
      if (thread_state.tracer != nullptr) {
        thread_state.tracer->accumulate(*leaf, gradient);
      } else {
        leaf->accumulate(std::move(gradient));
      }
    }
  });
}

TenonError* tenon_grad(const TenonBackward* pass, TenonTensor* const* inputs, size_t input_count,
                       TenonTensor** results) {
  return run_pass("grad", pass, [&](autograd::Pass& backward) {
    const auto places = required_array(results, input_count, "results");
    auto gradients = backward.gradients_of(required_array(inputs, input_count, "inputs"));
    for (std::size_t i = 0; Tensor & gradient : gradients) {
      if (thread_state.tracer != nullptr) thread_state.tracer->differentiate(inputs[i]);
      if (!gradient.defined()) gradient = autograd::filled_like(Tensor::share(inputs[i]), false);
      gradient = autograd::exclusive(std::move(gradient));
      ++i;
    }
    std::ranges::transform(gradients, places.begin(), &Tensor::release);
  });
}
