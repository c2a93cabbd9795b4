// Stable sorts and top_k of float32 rows, into existing tensors.
#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "harness.hpp"

namespace tenon::bench {

/// Normal numbers. Those of `random_tensor` repeat, which would make sorting easier.
template <class Library>
typename Library::Tensor normal_tensor(const Sizes& shape) {
  auto tensor = Library::empty(shape, DType::float32);
  std::mt19937 generator(3);
  std::normal_distribution<float> normal;
  std::generate_n(static_cast<float*>(Library::data(tensor)), product(shape),
                  [&] { return normal(generator); });
  return tensor;
}

enum class Ordering { sort, argsort, top_k };

/// `k` results for each row.
template <class Library>
Work ordering_work(Ordering ordering, std::int64_t rows, std::int64_t columns, std::int64_t k) {
  const auto x = normal_tensor<Library>({rows, columns});
  auto values = Library::empty({rows, k}, DType::float32);
  auto indices = Library::empty({rows, k}, DType::int64);
  const auto run = [=]() mutable {
    if (ordering == Ordering::sort) Library::sort(values, indices, x);
    if (ordering == Ordering::argsort) Library::argsort(values, indices, x);
    if (ordering == Ordering::top_k) Library::top_k(values, indices, x, k);
  };
  const auto check = [=] {
    const auto* elements = static_cast<const float*>(Library::data(x));
    std::vector<float> sorted(elements, elements + (rows * columns));
    for (auto row = sorted.begin(); row != sorted.end(); row += columns) {
      std::sort(row, row + columns);
    }
    const auto expected = [&](std::int64_t i) {
      return sorted[(i / k * columns) +
                    (ordering == Ordering::top_k ? columns - 1 - (i % k) : i % k)];
    };
    if (ordering != Ordering::argsort) {
      return matches(Library::data(values), DType::float32, rows * k, 0, expected);
    }
    const auto* order = static_cast<const std::int64_t*>(Library::data(indices));
    return matches(sorted.data(), DType::float32, rows * k, 0,
                   [&](std::int64_t i) { return elements[(i / k * columns) + order[i]]; });
  };
  return {.run = run, .check = check};
}

template <class Library>
void add_sorting() {
  const auto add = [](const std::string& op, Ordering ordering, std::int64_t rows,
                      std::int64_t columns, std::int64_t k) {
    add_workload(op + "/" + std::to_string(rows) + "x" + std::to_string(columns),
                 [=] { return ordering_work<Library>(ordering, rows, columns, k); });
  };
  add("sort", Ordering::sort, 1, 4 << 20, 4 << 20);
  add("argsort", Ordering::argsort, 1, 1 << 20, 1 << 20);
  for (const std::int64_t columns : {4, 16, 100, 1000}) {
    add("sort", Ordering::sort, 400'000 / columns, columns, columns);
    add("argsort", Ordering::argsort, 400'000 / columns, columns, columns);
  }
  add("top_k", Ordering::top_k, 1, 1 << 20, 100);
  add("top_k", Ordering::top_k, 32, 32'000, 50);
  add("top_k", Ordering::top_k, 1000, 1000, 5);
  add("top_k", Ordering::top_k, 8192, 64, 2);
}

}  // namespace tenon::bench
