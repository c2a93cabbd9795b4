// Elementwise ops into an existing tensor: by op, dtype and size, and `add` by layout.
#pragma once

#include <array>
#include <complex>
#include <string>
#include <utility>

#include "harness.hpp"

namespace tenon::bench {

using Number = std::complex<double>;

/// An op of one input ignores its second.
template <class Library>
struct Elementwise {
  using Tensor = typename Library::Tensor;

  std::string name;
  int input_count;
  void (*into)(Tensor& out, const Tensor& a, const Tensor& b);
  Number (*reference)(Number a, Number b);
};

template <class Library>
std::array<Elementwise<Library>, 6> elementwise_ops() {
  using Tensor = typename Library::Tensor;
  return {{
      {"add", 2, Library::add, [](Number a, Number b) { return a + b; }},
      {"subtract", 2, Library::subtract, [](Number a, Number b) { return a - b; }},
      {"multiply", 2, Library::multiply, [](Number a, Number b) { return a * b; }},
      {"divide", 2, Library::divide, [](Number a, Number b) { return a / b; }},
      {"exp", 1, [](Tensor& out, const Tensor& a, const Tensor&) { Library::exp(out, a); },
       [](Number a, Number) { return std::exp(a); }},
      {"tanh", 1, [](Tensor& out, const Tensor& a, const Tensor&) { Library::tanh(out, a); },
       [](Number a, Number) { return std::tanh(a); }},
  }};
}

/// The second input is stored in `stored_shape`, and broadcast or transposed to `shape`.
struct Layout {
  Sizes shape;
  Sizes stored_shape = shape;
  bool transposed = false;

  /// Where the second input has the element for one of the result.
  [[nodiscard]] std::int64_t stored_index(std::int64_t index) const {
    if (shape.size() == 1) return index % product(stored_shape);
    const std::int64_t row = index / shape[1];
    const std::int64_t column = index % shape[1];
    if (transposed) return column * shape[0] + row;
    return row % stored_shape[0] * stored_shape[1] + column % stored_shape[1];
  }
};

template <class Library>
Work elementwise_work(const Elementwise<Library>& op, DType dtype, const Layout& layout) {
  const auto a = random_tensor<Library>(layout.shape, dtype);
  const auto stored = op.input_count == 1 ? a : random_tensor<Library>(layout.stored_shape, dtype);
  const auto b = layout.transposed ? Library::permute(stored, {1, 0}) : stored;
  auto out = Library::empty(layout.shape, dtype);
  const std::int64_t count = product(layout.shape);
  const std::int64_t moved = 2 * count + (op.input_count - 1) * product(layout.stored_shape);
  const auto expected = [=](std::int64_t index) {
    return op.reference(element_at(Library::data(a), dtype, index),
                        element_at(Library::data(stored), dtype, layout.stored_index(index)));
  };
  const double tolerance = size_of(dtype) == 2 ? 1e-2 : 1e-5;
  return {.run = [=]() mutable { op.into(out, a, b); },
          .check = [=] { return matches(Library::data(out), dtype, count, tolerance, expected); },
          .bytes = moved * static_cast<std::int64_t>(size_of(dtype))};
}

template <class Library>
void add_elementwise() {
  const auto ops = elementwise_ops<Library>();
  const auto add = [](const std::string& name, const Elementwise<Library>& op, DType dtype,
                      const Layout& layout) {
    add_workload(name, [=] { return elementwise_work<Library>(op, dtype, layout); });
  };
  const auto add_layouts = [&](const std::string& prefix, std::int64_t side, const auto& suffix) {
    const std::pair<std::string, Layout> layouts[] = {
        {"scalar", {{side * side}, {}}},
        {"row", {{side, side}, {1, side}}},
        {"column", {{side, side}, {side, 1}}},
        {"row_of_3", {{side * side / 3, 3}, {1, 3}}},
        {"column_by_3", {{side * side / 3, 3}, {side * side / 3, 1}}},
        {"transposed", {{side, side}, {side, side}, true}}};
    for (const auto& [name, layout] : layouts) {
      add((prefix + name).append(suffix), ops[0], DType::float32, layout);
    }
  };

  constexpr std::int64_t large_side = 6000;
  for (const auto& op : ops) {
    add("large/" + op.name, op, DType::float32, {{large_side * large_side}});
  }
  add_layouts("large/layout/", large_side, "");

  const std::pair<std::string, DType> dtypes[] = {{"float32", DType::float32},
                                                  {"float64", DType::float64},
                                                  {"float16", DType::float16},
                                                  {"bfloat16", DType::bfloat16},
                                                  {"complex64", DType::complex64}};
  for (std::int64_t side = 32; side <= 1024; side *= 2) {
    const std::string size = "/" + std::to_string(side * side / 1024) + "Ki";
    for (const auto& [name, dtype] : dtypes) {
      const std::string prefix = "elementwise/" + name + "/";
      for (const auto& op : ops) add((prefix + op.name).append(size), op, dtype, {{side * side}});
    }
    add_layouts("elementwise/layout/", side, size);
  }
}

}  // namespace tenon::bench
