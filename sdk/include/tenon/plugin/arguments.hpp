// Variadic helpers over any mix of tensors, tensor lists and other values.
#pragma once

#include <cstddef>
#include <tenon/tensor.hpp>
#include <type_traits>
#include <vector>

namespace tenon {

/// Calls `visit` on each argument in order. A std::vector of tensors stands for its members.
template <class Visit, class... Arguments>
void for_each_argument(Visit&& visit, const Arguments&... arguments) {
  [[maybe_unused]] const auto step = [&]<class T>(const T& argument) {
    if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
      for (const Tensor& member : argument) visit(member);
    } else {
      visit(argument);
    }
  };
  (step(arguments), ...);
}

/// Calls `visit` on each defined tensor among the arguments, in order.
template <class Visit, class... Arguments>
void for_each_tensor(Visit&& visit, const Arguments&... arguments) {
  for_each_argument(
      [&]<class T>(const T& argument) {
        if constexpr (std::is_same_v<T, Tensor>) {
          if (argument.defined()) visit(argument);
        }
      },
      arguments...);
}

template <class... Arguments>
std::size_t count_tensors(const Arguments&... arguments) {
  std::size_t count = 0;
  for_each_tensor([&](const Tensor& /*tensor*/) { ++count; }, arguments...);
  return count;
}

template <class... Arguments>
std::size_t count_requiring_grad(const Arguments&... arguments) {
  std::size_t count = 0;
  for_each_tensor([&](const Tensor& x) { count += x.requires_grad() ? 1U : 0U; }, arguments...);
  return count;
}

}  // namespace tenon
