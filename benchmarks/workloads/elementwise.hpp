// Elementwise ops into an existing tensor: by op, dtype and size, and `add` by layout.
#pragma once

#include <cmath>
#include <complex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness.hpp"

namespace tenon::bench {

using Number = std::complex<double>;

template <class Library>
struct Operands {
  typename Library::Tensor out;
  typename Library::Tensor a;
  typename Library::Tensor b;
  /// a < b, for an op of three inputs.
  typename Library::Tensor mask{};
};

template <class Library>
struct Elementwise {
  enum Trait : std::uint8_t { plain, needs_positive, gives_bools, gives_reals };

  std::string name;
  int input_count;
  void (*run)(Operands<Library>& x);
  Number (*reference)(Number a, Number b);
  DTypeSet dtypes;
  Trait trait = plain;
};

inline constexpr std::size_t basic_op_count = 6;

/// The basic ops in every dtype that is measured, and then one op for each kind of kernel.
template <class L>
std::vector<Elementwise<L>> elementwise_ops() {
  using X = Operands<L>&;
  using N = Number;
  using Op = Elementwise<L>;
  constexpr DTypeSet real = DType::float32 | DType::float64 | DType::bfloat16;
  constexpr DTypeSet all = real | DType::float16 | DType::complex64;
  return {
      {"add", 2, [](X x) { L::add(x.out, x.a, x.b); }, [](N a, N b) { return a + b; }, all},
      {"subtract", 2, [](X x) { L::subtract(x.out, x.a, x.b); }, [](N a, N b) { return a - b; },
       all},
      {"multiply", 2, [](X x) { L::multiply(x.out, x.a, x.b); }, [](N a, N b) { return a * b; },
       all},
      {"divide", 2, [](X x) { L::divide(x.out, x.a, x.b); }, [](N a, N b) { return a / b; }, all},
      {"exp", 1, [](X x) { L::exp(x.out, x.a); }, [](N a, N) { return std::exp(a); }, all},
      {"tanh", 1, [](X x) { L::tanh(x.out, x.a); }, [](N a, N) { return std::tanh(a); }, all},
      {"abs", 1, [](X x) { L::abs(x.out, x.a); }, [](N a, N) { return N(std::abs(a)); },
       real | DType::complex64, Op::gives_reals},
      {"floor", 1, [](X x) { L::floor(x.out, x.a); },
       [](N a, N) { return N(std::floor(a.real())); }, real},
      {"maximum", 2, [](X x) { L::maximum(x.out, x.a, x.b); },
       [](N a, N b) { return a.real() < b.real() ? b : a; }, real},
      {"less", 2, [](X x) { L::less(x.out, x.a, x.b); },
       [](N a, N b) { return N(a.real() < b.real() ? 1 : 0); }, real, Op::gives_bools},
      {"where", 3, [](X x) { L::where(x.out, x.mask, x.a, x.b); },
       [](N a, N b) { return a.real() < b.real() ? a : b; }, DType::float32},
      {"sqrt", 1, [](X x) { L::sqrt(x.out, x.a); }, [](N a, N) { return std::sqrt(a); }, real,
       Op::needs_positive},
      {"log", 1, [](X x) { L::log(x.out, x.a); }, [](N a, N) { return std::log(a); }, real,
       Op::needs_positive},
      {"pow", 2, [](X x) { L::pow(x.out, x.a, x.b); }, [](N a, N b) { return std::pow(a, b); },
       real, Op::needs_positive},
      {"sin", 1, [](X x) { L::sin(x.out, x.a); }, [](N a, N) { return std::sin(a); }, real},
      {"erf", 1, [](X x) { L::erf(x.out, x.a); }, [](N a, N) { return N(std::erf(a.real())); },
       real},
      {"sigmoid", 1, [](X x) { L::sigmoid(x.out, x.a); },
       [](N a, N) { return 1.0 / (1.0 + std::exp(-a)); }, real},
  };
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
  auto a = random_tensor<Library>(layout.shape, dtype);
  if (op.trait == op.needs_positive) Library::abs(a, a);
  const auto stored = op.input_count == 1 ? a : random_tensor<Library>(layout.stored_shape, dtype);
  DType result = op.trait == op.gives_reals ? real_dtype(dtype) : dtype;
  if (op.trait == op.gives_bools) result = DType::bool_;
  Operands<Library> x{Library::empty(layout.shape, result), a,
                      layout.transposed ? Library::permute(stored, {1, 0}) : stored};
  if (op.input_count == 3) {
    x.mask = Library::empty(layout.shape, DType::bool_);
    Library::less(x.mask, x.a, x.b);
  }
  const std::int64_t count = product(layout.shape);
  const std::int64_t moved = 2 * count + (op.input_count - 1) * product(layout.stored_shape);
  const auto expected = [=](std::int64_t index) {
    return op.reference(element_at(Library::data(a), dtype, index),
                        element_at(Library::data(stored), dtype, layout.stored_index(index)));
  };
  const double tolerance = element_size(dtype) == 2 ? 1e-2 : 1e-5;
  return {
      .run = [=]() mutable { op.run(x); },
      .check = [=] { return matches(Library::data(x.out), result, count, tolerance, expected); },
      .bytes = moved * element_size(dtype)};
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
  for (const auto& op : std::span(ops).first(basic_op_count)) {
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
      for (const auto& op : ops) {
        if (op.dtypes.contains(dtype))
          add((prefix + op.name).append(size), op, dtype, {{side * side}});
      }
    }
    add_layouts("elementwise/layout/", side, size);
  }
}

}  // namespace tenon::bench
