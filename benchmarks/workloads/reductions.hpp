// Reductions and scans of a float32 matrix, into an existing tensor.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "harness.hpp"

namespace tenon::bench {

/// None stands for both axes.
using Axis = std::optional<std::int64_t>;

/// The right answers, for the terms of one result.
namespace exact {

using Terms = std::vector<double>;

inline double sum(const Terms& terms) { return std::reduce(terms.begin(), terms.end()); }
inline double mean(const Terms& terms) { return sum(terms) / static_cast<double>(terms.size()); }
inline double max(const Terms& terms) { return std::ranges::max(terms); }
inline double argmax(const Terms& terms) {
  return static_cast<double>(std::ranges::max_element(terms) - terms.begin());
}
inline double var(const Terms& terms) {
  const double squares = std::inner_product(terms.begin(), terms.end(), terms.begin(), 0.0);
  return squares / static_cast<double>(terms.size()) - std::pow(mean(terms), 2);
}

}  // namespace exact

template <class Library>
struct Reduction {
  using Tensor = typename Library::Tensor;

  std::string name;
  void (*run)(Tensor& out, const Tensor& x, Axis axis);
  double (*expected)(const exact::Terms& terms);
  DType result = DType::float32;

  [[nodiscard]] Work work(std::int64_t rows, std::int64_t columns, Axis axis) const {
    const Sizes shape = axis ? Sizes{axis == 0 ? columns : rows} : Sizes{};
    const std::int64_t results = product(shape);
    const Tensor x = random_tensor<Library>({rows, columns});
    Tensor out = Library::empty(shape, result);
    const auto check = [=, *this] {
      const auto* elements = static_cast<const float*>(Library::data(x));
      const std::int64_t count = rows * columns / results;
      exact::Terms terms(count);
      // Few results have many terms each, and are sampled many times over.
      std::map<std::int64_t, double> known;
      return matches(Library::data(out), result, results, result == DType::int64 ? 0 : 1e-3,
                     [&](std::int64_t index) {
                       if (known.contains(index)) return known[index];
                       for (std::int64_t i = 0; i < count; ++i) {
                         terms[i] = elements[axis == 0 ? i * columns + index : index * count + i];
                       }
                       return known[index] = expected(terms);
                     });
    };
    return {.run = [=, op = run]() mutable { op(out, x, axis); },
            .check = check,
            .bytes = rows * columns * 4 + results * element_size(result)};
  }
};

template <class Library>
Work cumulative_sum_work(std::int64_t side, std::int64_t axis) {
  const auto x = random_tensor<Library>({side, side});
  auto out = Library::empty({side, side}, DType::float32);
  const auto running_sum = [=](std::int64_t index) {
    double total = 0;
    for (std::int64_t i = 0; i <= (axis == 0 ? index / side : index % side); ++i) {
      total += static_cast<const float*>(Library::data(x))[index - i * (axis == 0 ? side : 1)];
    }
    return total;
  };
  return {.run = [=]() mutable { Library::cumulative_sum(out, x, axis); },
          .check =
              [=] {
                return matches(Library::data(out), DType::float32, side * side, 1e-3, running_sum);
              },
          .bytes = 2 * side * side * 4};
}

template <class Library>
void add_reductions() {
  using Op = Reduction<Library>;
  const Op sum{"sum", Library::sum, exact::sum};
  const Op mean{"mean", Library::mean, exact::mean};
  const Op max{"max", Library::max, exact::max};
  const Op argmax{"argmax", Library::argmax, exact::argmax, DType::int64};
  const Op var{"var", Library::var, exact::var};

  const auto add_large = [](const Op& op, std::int64_t columns, Axis axis) {
    const std::string side = axis == 0 ? "/outer/" : "/inner/";
    add_workload(op.name + (axis ? side + std::to_string(columns) : "/whole"),
                 [=] { return op.work((32 << 20) / columns, columns, axis); });
  };
  for (const Op& op : {sum, max, argmax, var}) {
    add_large(op, 4096, {});
    add_large(op, 4096, 0);
    add_large(op, 4, 1);
  }
  for (const std::int64_t columns : {3, 100}) add_large(sum, columns, 0);
  for (const std::int64_t columns : {3, 10, 100, 4096}) add_large(sum, columns, 1);
  add_large(argmax, 1000, 1);
  add_large(var, 1000, 1);

  for (const Op& op : {mean, argmax, var}) {
    add_workload("small/" + op.name + "/whole", [=] { return op.work(16, 16, {}); });
    add_workload("small/" + op.name + "/inner", [=] { return op.work(16, 16, 1); });
  }
  add_workload("cumulative_sum/outer", [] { return cumulative_sum_work<Library>(4096, 0); });
  add_workload("cumulative_sum/inner", [] { return cumulative_sum_work<Library>(4096, 1); });
}

}  // namespace tenon::bench
