// A C++ function of tensors, and one call of it, in the flat form of the C ABI.
#pragma once

#include <tenon/c/compile.h>

#include <tenon/call.hpp>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon::detail {

template <class T>
concept TensorOrList = std::same_as<T, Tensor> || std::same_as<T, std::vector<Tensor>>;

/// Calls `visit` on each tensor in a tensor, a std::vector, or a pair, tuple or array of those.
template <class Tensors, class Visit>
void for_each_tensor(Tensors& tensors, const Visit& visit) {
  using Type = std::remove_const_t<Tensors>;
  if constexpr (std::same_as<Type, Tensor>) {
    visit(tensors);
  } else if constexpr (std::same_as<Type, std::vector<Tensor>>) {
    for (auto& tensor : tensors) visit(tensor);
  } else if constexpr (!std::same_as<Type, std::tuple<>>) {
    [&]<std::size_t... i>(std::index_sequence<i...>) {
      using std::get;
      (for_each_tensor(get<i>(tensors), visit), ...);
    }(std::make_index_sequence<std::tuple_size_v<Type>>());
  }
}

template <class Tensors>
Array<TenonTensor*> flatten(const Tensors& tensors) {
  std::size_t count = 0;
  for_each_tensor(tensors, [&](const Tensor& /*tensor*/) { ++count; });
  Array<TenonTensor*> flat(count);
  TenonTensor** next = flat.data();
  for_each_tensor(tensors, [&](const Tensor& tensor) { *next++ = tensor.raw(); });
  return flat;
}

/// What a function returns, from the list of its results, which it releases.
template <class Result>
Result unflatten(TenonTensorList list) {
  const Owner owner(&list, tenon_tensor_list_release);
  if constexpr (!std::is_void_v<Result>) {
    Result result{};
    if constexpr (std::same_as<Result, std::vector<Tensor>>) result.resize(list.count);
    TenonTensor** next = list.tensors;
    for_each_tensor(result, [&]<class Member>(Member& tensor) {
      tensor = Member::adopt(std::exchange(*next++, nullptr));
    });
    return result;
  }
}

template <class Result>
consteval bool is_result() {
  if constexpr (requires { std::tuple_size<Result>::value; }) {
    return []<std::size_t... i>(std::index_sequence<i...>) {
      return (std::same_as<std::tuple_element_t<i, Result>, Tensor> && ...);
    }(std::make_index_sequence<std::tuple_size_v<Result>>());
  } else {
    return TensorOrList<Result> || std::is_void_v<Result>;
  }
}

/// It borrows the function and the arguments.
template <class Function, TensorOrList... Arguments>
class FunctionCall {
 public:
  using Result = std::remove_cvref_t<std::invoke_result_t<Function&, Arguments...>>;
  static_assert(
      is_result<Result>(),
      "the function must return nothing, a Tensor, or a std::vector, std::array, std::pair or "
      "std::tuple of them");

  explicit FunctionCall(Function& function, const Arguments&... arguments)
      : function_(function),
        lengths_{length_of(arguments)...},
        flat_(flatten(std::tie(arguments...))) {}

  [[nodiscard]] TenonFunctionCall raw() noexcept {
    return {sizeof(TenonFunctionCall), run, this, flat_.data(), flat_.size(), lengths_,
            sizeof...(Arguments)};
  }

 private:
  static std::int64_t length_of(const Tensor& /*tensor*/) { return -1; }
  static std::int64_t length_of(const std::vector<Tensor>& list) { return std::ssize(list); }

  static TenonError* run(void* state, TenonTensor* const* given, std::size_t /*count*/,
                         TenonTensorList* results) noexcept {
    return guard([&] {
      const auto& self = *static_cast<FunctionCall*>(state);
      auto arguments = [&]<std::size_t... i>(std::index_sequence<i...>) {
        return std::tuple<Arguments...>(sized_for<Arguments>(self.lengths_[i])...);
      }(std::index_sequence_for<Arguments...>());
      for_each_tensor(arguments, [&](Tensor& tensor) { tensor = Tensor::share(*given++); });
      if constexpr (std::is_void_v<Result>) {
        std::apply(self.function_, std::move(arguments));
        check(tenon_tensor_list_new(nullptr, 0, results));
      } else {
        const Result returned = std::apply(self.function_, std::move(arguments));
        const Array<TenonTensor*> flat = flatten(returned);
        check(tenon_tensor_list_new(flat.data(), flat.size(), results));
      }
    });
  }

  template <class Argument>
  static Argument sized_for(std::int64_t length) {
    if constexpr (std::same_as<Argument, Tensor>) {
      return {};
    } else {
      return Argument(static_cast<std::size_t>(length));
    }
  }

  Function& function_;
  std::int64_t lengths_[sizeof...(Arguments) + 1];
  Array<TenonTensor*> flat_;
};

}  // namespace tenon::detail
