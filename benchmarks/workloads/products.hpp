// Matrix products, into an existing tensor.
#pragma once

#include <complex>
#include <string>

#include "harness.hpp"

namespace tenon::bench {

struct ProductCase {
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;
  DType dtype = DType::float32;
  std::int64_t batch = 1;
  bool transposes_x1 = false;
  bool transposes_x2 = false;
  bool has_bias = false;
};

/// A stack of random matrices. A single one has two axes, or one if it is a vector.
template <class Library>
auto random_factor(const ProductCase& c, std::int64_t rows, std::int64_t columns, bool transposed) {
  Sizes shape = transposed ? Sizes{columns, rows} : Sizes{rows, columns};
  if (c.batch > 1) shape.insert(shape.begin(), c.batch);
  if (c.batch == 1 && (rows == 1 || columns == 1)) shape = {rows * columns};
  const auto x = random_tensor<Library>(shape, c.dtype);
  return transposed ? Library::permute(x, c.batch > 1 ? Sizes{0, 2, 1} : Sizes{1, 0}) : x;
}

template <class Library>
Work product_work(const ProductCase& c) {
  const auto x1 = random_factor<Library>(c, c.rows, c.depth, c.transposes_x1);
  const auto x2 = random_factor<Library>(c, c.depth, c.columns, c.transposes_x2);
  const auto bias = random_tensor<Library>({c.columns}, c.dtype);
  auto out = random_factor<Library>(c, c.rows, c.columns, false);
  const auto expected = [=](std::int64_t index) {
    const auto at = [&](const auto& x, std::int64_t i) {
      return element_at(Library::data(x), c.dtype, i);
    };
    const std::int64_t column = index % c.columns;
    const std::int64_t row = index / c.columns % c.rows;
    const std::int64_t start = index / c.columns / c.rows * c.depth;
    std::complex<double> sum = c.has_bias ? at(bias, column) : 0;
    for (std::int64_t k = 0; k < c.depth; ++k) {
      const std::int64_t i = c.transposes_x1 ? (k * c.rows) + row : (row * c.depth) + k;
      const std::int64_t j = c.transposes_x2 ? (column * c.depth) + k : (k * c.columns) + column;
      sum += at(x1, (start * c.rows) + i) * at(x2, (start * c.columns) + j);
    }
    return sum;
  };
  const auto run = [=]() mutable {
    if (c.has_bias) {
      Library::addmm(out, bias, x1, x2);
    } else {
      Library::matmul(out, x1, x2);
    }
  };
  return {.run = run, .check = [=] {
            // Long sums are slow to check, so only the first few are.
            const std::int64_t count = c.depth > 4096 ? 16 : c.batch * c.rows * c.columns;
            return matches(Library::data(out), c.dtype, count, 1e-3, expected);
          }};
}

template <class Library>
void add_products() {
  using enum DType;
  const auto add = [](const std::string& name, const ProductCase& c) {
    add_workload("matmul/" + name, [=] { return product_work<Library>(c); });
  };
  add("large/float32", {2048, 2048, 2048, float32});
  add("large/float64", {2048, 2048, 2048, float64});
  add("large/complex128", {1024, 1024, 1024, complex128});
  for (const std::int64_t size : {4, 8, 16, 32, 64}) {
    add("small/" + std::to_string(size), {size, size, size});
    add("batched/" + std::to_string(size), {size, size, size, float32, 16384 / size});
  }
  for (const std::int64_t size : {64, 512, 4096}) {
    add("vector/right/" + std::to_string(size), {size, size, 1});
    add("vector/left/" + std::to_string(size), {1, size, size});
  }
  for (const std::int64_t rows : {16, 4096}) {
    add("layer/linear/" + std::to_string(rows),
        {.rows = rows, .depth = 384, .columns = 1536, .transposes_x2 = true, .has_bias = true});
  }
  add("layer/weight_gradient",
      {.rows = 1536, .depth = 4096, .columns = 384, .transposes_x1 = true});
  add("layer/attention",
      {.rows = 128, .depth = 32, .columns = 128, .batch = 96, .transposes_x2 = true});
  add("layer/convolution", {64, 576, 3136});
  add("tall/rotation", {65536, 32, 32, complex128});
  add("tall/overlap",
      {.rows = 32, .depth = 65536, .columns = 32, .dtype = complex128, .transposes_x1 = true});
}

}  // namespace tenon::bench
