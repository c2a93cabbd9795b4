// The cost of a call: ops on one element, without and with gradients.
#pragma once

#include <cmath>

#include "harness.hpp"

namespace tenon::bench {

template <class Library>
double value_of(const typename Library::Tensor& tensor) {
  return tensor.template item<float>();
}

template <class Library>
Work add_one_element() {
  const auto a = random_tensor<Library>({1});
  const auto b = random_tensor<Library>({1});
  return {.run = [=] { static_cast<void>(a + b); },
          .check =
              [=] {
                const double expected = value_of<Library>(a) + value_of<Library>(b);
                return std::abs(value_of<Library>(a + b) - expected) < 1e-6;
              }};
}

/// y = tanh(y * w + b), `links` times over, and the gradients of w and b.
template <class Library>
Work differentiate_chain(int links) {
  [[maybe_unused]] const typename Library::Recording recording;
  const auto x = random_tensor<Library>({1});
  auto w = random_tensor<Library>({1});
  auto b = random_tensor<Library>({1});
  w.set_requires_grad(true);
  b.set_requires_grad(true);
  const auto run = [=] {
    [[maybe_unused]] const typename Library::Recording again;
    auto y = x;
    for (int link = 0; link < links; ++link) y = tanh(y * w + b);
    y.backward();
  };
  const auto check = [=] {
    double y = value_of<Library>(x);
    double slope = 0;
    for (int link = 0; link < links; ++link) {
      const double next = std::tanh(y * value_of<Library>(w) + value_of<Library>(b));
      slope = (1 - next * next) * (y + value_of<Library>(w) * slope);
      y = next;
    }
    return std::abs(value_of<Library>(w.grad()) - slope) < 1e-3 * (1e-2 + std::abs(slope));
  };
  return {.run = run, .check = check, .ops = 3 * links};
}

template <class Library>
void add_calls() {
  add_workload("call/add", add_one_element<Library>);
  for (const int links : {1, 10, 100}) {
    add_workload("gradient/" + std::to_string(3 * links) + "_ops",
                 [=] { return differentiate_chain<Library>(links); });
  }
}

}  // namespace tenon::bench
