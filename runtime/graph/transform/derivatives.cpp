// The derivatives of a whole function, from one recorded run of it.
#include "graph/transform/derivatives.hpp"

#include <tenon/gradient.hpp>
#include <tenon/ops.hpp>

#include "autograd/pass.hpp"
#include "core/error.hpp"
#include "core/floating_point.hpp"
#include "dispatch/copy.hpp"
#include "graph/capture/tracer.hpp"
#include "graph/transform/tangents.hpp"

namespace tenon::graph {
namespace {

using namespace core;
using dispatch::borrow_all;
using dispatch::Borrowed;
using dispatch::span_of;
using dispatch::Tensors;
using dispatch::TensorSpan;

/// One run of a function, recorded from new variables.
class Tape {
 public:
  /// The arguments for which `varied` has a tensor become variables.
  Tape(const TensorFunction& function, TensorSpan arguments, TensorSpan varied)
      : caller_records_(thread_state.grad_enabled) {
    Borrowed given(arguments.begin(), arguments.end());
    for (std::size_t i = 0; i < varied.size(); ++i) {
      if (varied[i] == nullptr) continue;
      given[i] = variables_.emplace_back(new_variable(Tensor::share(given[i]))).raw();
      has_history_ =
          has_history_ || state(arguments[i]).requires_grad() || state(varied[i]).requires_grad();
    }
    const Override recording(thread_state.grad_enabled, true);
    const Override differentiated(thread_state.is_differentiated, true);
    outputs_ = function(span_of(given));
    has_history_ = has_history_ || reaches_outside();
    if (thread_state.tracer == nullptr) return;
    for (const Tensor& variable : variables_) thread_state.tracer->differentiate(variable.raw());
  }

  [[nodiscard]] const Tensors& outputs() const noexcept { return outputs_; }

  /// Until the result ends, the thread records if anyone could take a gradient of what it computes.
  /// Of a captured graph that is not known yet.
  [[nodiscard]] Override<bool> record_derivatives() const {
    return {thread_state.grad_enabled,
            caller_records_ && (has_history_ || thread_state.tracer != nullptr)};
  }

  [[nodiscard]] Tensors tangents(TensorSpan directions) const {
    const auto inside = enter_op();
    Tensors results =
        push_forward(span_of(borrow_all(variables_)), directions, span_of(borrow_all(outputs_)));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!results[i].defined()) results[i] = autograd::filled_like(outputs_[i], false);
    }
    return results;
  }

  /// Of the first output, by the first variable.
  [[nodiscard]] Tensor gradient(TenonTensor* seed) const {
    const auto inside = enter_op();
    TenonTensor* const output = outputs_.front().raw();
    Tensor result =
        autograd::Pass({sizeof(TenonBackward), &output, &seed, 1, TENON_BACKWARD_RETAIN_GRAPH})
            .gradients_of(span_of(borrow_all(variables_)))
            .front();
    return result.defined() ? result : autograd::filled_like(variables_.front(), false);
  }

  /// For the caller, who must not see a history that only leads to the variables.
  [[nodiscard]] Tensor hand_over(const Tensor& result) const {
    if (!caller_records_) return result.detach();
    return has_history_ || !result.requires_grad() ? result : alias(state(result));
  }

 private:
  /// Whether an output depends on a tensor that needs a gradient for another reason.
  [[nodiscard]] bool reaches_outside() const {
    if (variables_.empty()) return true;
    const std::uint64_t start = autograd::Node::of(state(variables_.front()).origin).sequence();
    const auto is_outside = [&](const Origin& origin) {
      if (origin.history.get() == nullptr) return false;
      const autograd::Node& node = autograd::Node::of(origin);
      return node.sequence() < start ||
             (node.op() == nullptr && !static_cast<const autograd::Leaf&>(node).is_hidden());
    };
    return std::ranges::any_of(outputs_,
                               [&](const Tensor& y) { return is_outside(state(y).origin); }) ||
           std::ranges::any_of(
               autograd::calls_after(span_of(borrow_all(variables_)),
                                     span_of(borrow_all(outputs_))),
               [&](const autograd::Operation* call) { return call->mask_of(is_outside) != 0; });
  }

  Tensors variables_;
  Tensors outputs_;
  bool caller_records_;
  bool has_history_ = false;
};

Tensor direction_for(TenonTensor* argument, TenonTensor* given) {
  const TensorState& x = checked_tensor(argument, "an argument that has a direction");
  const TensorState& direction = checked_tensor(given, "a direction");
  dispatch::check_runtime(direction, x.runtime);
  if (!dtypes::inexact.contains(x.type())) {
    fail(ErrorCode::dtype, "only a floating or complex tensor can have a direction, not {}",
         x.type());
  }
  if (kind_of(direction.type()) > kind_of(x.type()))
    fail(ErrorCode::dtype, "the tensor is {}, but its direction {}", x.type(), direction.type());
  if (!equal(shape_of(direction), shape_of(x))) {
    fail(ErrorCode::shape, "the tensor has the shape {}, but its direction has {}",
         Shape(shape_of(x)), Shape(shape_of(direction)));
  }
  Tensor result = Tensor::share(given);
  autograd::conform(result, x);
  return result;
}

/// A matrix: for each element of `like`, what `derivative` gives for a 1 there and zeros elsewhere.
Tensor for_each_element(const Tensor& like, const std::function<Tensor(TenonTensor*)>& derivative) {
  if (like.size() == 1)
    return reshape(derivative(autograd::filled_like(like, true).raw()), {1, -1});
  Shape shape{like.size()};
  for (const std::int64_t length : like.shape()) shape.push_back(length);
  const Tensor basis =
      like.runtime().eye(like.size(), {.dtype = like.dtype(), .device = like.device()});
  const Tensors rows = map_over([&](TensorSpan one) { return Tensors{derivative(one.front())}; },
                                {reshape(basis, shape)}, fitting_chunks);
  return reshape(rows.front(), {like.size(), -1});
}

/// In the mode that takes fewer passes, or in the other if an op lacks a rule for that.
Tensor jacobian_matrix(const Tape& tape, const Tensor& x, const Tensor& y) {
  const auto by_rows = [&] {
    return for_each_element(y, [&](TenonTensor* seed) { return tape.gradient(seed); });
  };
  const auto by_columns = [&] {
    return matrix_transpose(for_each_element(
        x, [&](TenonTensor* direction) { return tape.tangents({&direction, 1}).front(); }));
  };
  if (dtypes::complex.contains(y.dtype())) return by_columns();
  const bool is_wide = y.size() <= x.size();
  try {
    return is_wide ? by_rows() : by_columns();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::gradient) throw;
    return is_wide ? by_columns() : by_rows();
  }
}

}  // namespace

ValuesAndTangents jvp(const TensorFunction& function, TensorSpan arguments, TensorSpan directions) {
  Tensors conformed;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (directions[i] != nullptr) conformed.push_back(direction_for(arguments[i], directions[i]));
  }
  const Tape tape(function, arguments, directions);
  const FloatingPointScope floating_point;
  const auto recording = tape.record_derivatives();
  ValuesAndTangents results{tape.outputs(), tape.tangents(span_of(borrow_all(conformed)))};
  for (Tensor& value : results.values) value = tape.hand_over(value);
  for (Tensor& tangent : results.tangents)
    tangent = tape.hand_over(autograd::exclusive(std::move(tangent)));
  return results;
}

Tensor jacobian(const TensorFunction& function, TensorSpan arguments) {
  const Tensor x =
      Tensor::share(&checked_tensor(arguments.empty() ? nullptr : arguments.front(), "x"));
  if (!dtypes::floating.contains(x.dtype())) {
    fail(ErrorCode::dtype,
         "x is {}, but must be real and floating; pass a complex one as its parts", x.dtype());
  }
  const Tape tape(function, arguments, arguments.first(1));
  if (tape.outputs().size() != 1) {
    fail(ErrorCode::invalid_argument, "the function must give one result, not {}",
         tape.outputs().size());
  }
  const Tensor& y = tape.outputs().front();
  if (!dtypes::inexact.contains(y.dtype()))
    fail(ErrorCode::dtype, "the function gives {}, which has no derivative", y.dtype());
  Shape shape = y.shape();
  for (const std::int64_t length : x.shape()) shape.push_back(length);
  if (!y.requires_grad() || x.size() == 0 || y.size() == 0)
    return y.runtime().zeros(shape, y.dtype(), y.device());

  const FloatingPointScope floating_point;
  const auto recording = tape.record_derivatives();
  Tensor result = reshape(jacobian_matrix(tape, x, y), shape);
  if (result.dtype() != y.dtype()) result = astype(result, y.dtype());
  if (result.device() != y.device()) result = result.to(y.device());
  return tape.hand_over(autograd::exclusive(std::move(result)));
}

}  // namespace tenon::graph
