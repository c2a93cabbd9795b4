// Turns a C++ function into a C callback: unpacks the boxed call, and hands the results back.
#pragma once

#include <atomic>
#include <span>
#include <tenon/detail/signature.hpp>
#include <tuple>
#include <utility>

namespace tenon::detail {

/// Deals out a call's arguments. Tensor parameters take, in order, the output gradients or input
/// tangents (in those rules), the inputs and the outputs; the other parameters take the attributes.
class Reader {
 public:
  Reader(TenonCall* call, Role role) noexcept
      : call_(call),
        expects_gradient_(role == Role::gradient_rule),
        expects_tangent_(role == Role::tangent_rule) {}

  template <class T>
  T next() {
    constexpr Parameter parameter = parameter_of<T>();
    if constexpr (parameter.takes == Parameter::context) {
      return Context(call_);
    } else if constexpr (parameter.takes == Parameter::attribute) {
      return Context(call_).attribute<T>(attribute_++);
    } else if constexpr (parameter.takes == Parameter::unused) {
      next_tensors(false);
      return {};
    } else if constexpr (parameter.is_list()) {
      T list;
      for (TenonTensor* tensor : next_tensors(true)) {
        list.push_back(read<typename T::value_type>(tensor));
      }
      return list;
    } else {
      return read<T>(next_tensors(false).front());
    }
  }

 private:
  template <class T>
  static T read(TenonTensor* tensor) {
    if constexpr (std::same_as<T, Tensor>) {
      return Tensor::share(tensor);
    } else {
      if (tensor == nullptr) fail("an absent tensor has no TensorSpec; take it as a Tensor");
      return {std::span(tensor->shape, static_cast<std::size_t>(tensor->rank)),
              DType{tensor->dtype}};
    }
  }

  std::span<TenonTensor* const> next_tensors(bool list) {
    if (std::exchange(expects_gradient_, false)) {
      if (!list && call_->output_count != 1) {
        fail("there are several outputs, so the rule must take a std::vector of their gradients");
      }
      return {call_->output_gradients, call_->output_count};
    }
    if (std::exchange(expects_tangent_, false)) {
      if (!list && call_->input_count != 1) {
        fail("there are several inputs, so the rule must take a std::vector of their tangents");
      }
      return {call_->input_tangents, call_->input_count};
    }
    const TenonOp& op = *call_->op;
    if (declared_ < op.input_count) {
      const bool is_list = (op.inputs[declared_++].flags & TENON_PARAMETER_LIST) != 0;
      const std::size_t count = is_list ? call_->input_count - op.input_count + 1 : 1;
      return {call_->inputs + std::exchange(input_, input_ + count), count};
    }
    if (!list && output_ == call_->output_count) {
      fail("the function takes more tensors than the op has inputs and outputs");
    }
    const std::size_t count = list ? call_->output_count - output_ : 1;
    return {call_->outputs + std::exchange(output_, output_ + count), count};
  }

  [[noreturn]] static void fail(const char* problem) { throw Error(ErrorCode::plugin, problem); }

  TenonCall* call_;
  bool expects_gradient_;
  bool expects_tangent_;
  std::size_t declared_ = 0;
  std::size_t input_ = 0;
  std::size_t output_ = 0;
  std::size_t attribute_ = 0;
};

/// Hands back a Tensor, a TensorSpec, or a vector, array, pair or tuple of them.
template <class Result>
void deliver(TenonCall* call, const Result& result) {
  if constexpr (std::same_as<Result, Tensor>) {
    check(tenon_call_return(call, result.raw()));
  } else if constexpr (std::same_as<Result, TensorSpec>) {
    check(tenon_call_declare(call, static_cast<TenonDType>(result.dtype),
                             static_cast<std::int32_t>(result.shape.size()), result.shape.data()));
  } else if constexpr (requires { result.begin(); }) {
    for (const auto& member : result) deliver(call, member);
  } else {
    std::apply([call](const auto&... members) { (deliver(call, members), ...); }, result);
  }
}

/// Calls a function, setting the type parameter of a generic lambda to T.
template <class T, class Function, class... Arguments>
decltype(auto) call_as(const Function& function, Arguments&&... arguments) {
  if constexpr (!std::is_void_v<T> && InstantiatesWith<Function, T>) {
    return function.template operator()<T>(std::forward<Arguments>(arguments)...);
  } else {
    return function(std::forward<Arguments>(arguments)...);
  }
}

/// The state behind a callback made from a C++ function.
template <Role role, class Function, class T = void>
class Adapter {
  using Deduced = decltype(signature_of<Function, T>());

 public:
  static constexpr std::span<const Parameter> parameters =
      parameters_of<typename Deduced::Arguments>;

  explicit Adapter(Function function) : function_(std::move(function)) {}

  static TenonError* run(void* state, TenonCall* call) noexcept {
    bool accepted = true;
    TenonError* error =
        guard([&] { accepted = static_cast<Adapter*>(state)->run(call, Deduced{}); });
    return accepted ? error : tenon_error_new(TENON_ERROR_DECLINED, "declined");
  }

 private:
  template <class Result, class... Types>
  bool run(TenonCall* call, Signature<Result, Types...> /*deduced*/) {
    // A kernel may be for another plugin's op, whose record is not known until it is called.
    if (role == Role::kernel && !matched_.load(std::memory_order_relaxed)) {
      std::ignore = Matcher(*call->op, role, parameters);
      matched_.store(true, std::memory_order_relaxed);
    }
    [[maybe_unused]] Reader reader(call, role);
    // Braces evaluate from left to right, as a call's parentheses need not.
    std::tuple<Types...> arguments{reader.next<Types>()...};
    const auto invoke = [&] {
      return std::apply([&](Types&... values) { return call_as<T>(function_, values...); },
                        arguments);
    };
    if constexpr (std::same_as<Result, bool>) {
      return invoke();
    } else if constexpr (std::is_void_v<Result>) {
      invoke();
    } else {
      deliver(call, invoke());
    }
    return true;
  }

  Function function_;
  std::atomic<bool> matched_ = false;
};

}  // namespace tenon::detail
