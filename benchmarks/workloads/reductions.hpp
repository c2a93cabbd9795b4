// Sums of a large float32 matrix, into an existing tensor.
#pragma once

#include <string>
#include <vector>

#include "harness.hpp"

namespace tenon::bench {

template <class Library>
Work sum_work(std::int64_t rows, std::int64_t columns, const Sizes& axes) {
  const bool keeps_rows = axes == Sizes{1};
  const bool keeps_columns = axes == Sizes{0};
  Sizes shape;
  if (axes.size() == 1) shape = {keeps_rows ? rows : columns};
  const auto x = random_tensor<Library>({rows, columns});
  auto out = Library::empty(shape, DType::float32);
  const auto check = [=] {
    std::vector<double> totals(product(shape));
    const auto* element = static_cast<const float*>(Library::data(x));
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        totals[(keeps_rows ? row : 0) + (keeps_columns ? column : 0)] += *element++;
      }
    }
    return matches(Library::data(out), DType::float32, product(shape), 1e-3,
                   [&](std::int64_t index) { return totals[index]; });
  };
  return {.run = [=]() mutable { Library::sum(out, x, axes); },
          .check = check,
          .bytes = (rows * columns + product(shape)) * std::int64_t{sizeof(float)}};
}

template <class Library>
void add_reductions() {
  const auto add = [](const std::string& name, std::int64_t columns, const Sizes& axes) {
    constexpr std::int64_t count = 64 << 20;
    add_workload("sum/" + name, [=] { return sum_work<Library>(count / columns, columns, axes); });
  };
  add("whole", 4096, {0, 1});
  for (const std::int64_t columns : {3, 4, 10, 100, 4096}) {
    add("outer/" + std::to_string(columns), columns, {0});
    add("inner/" + std::to_string(columns), columns, {1});
  }
}

}  // namespace tenon::bench
