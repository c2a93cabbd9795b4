// Gathers, scatters and masks on float32, with random indices.
#pragma once

#include <algorithm>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "harness.hpp"

namespace tenon::bench {

/// Numbers below `bound`, as int64 or as bool.
template <class Library, class T>
typename Library::Tensor random_indices(const Sizes& shape, std::int64_t bound) {
  auto tensor = Library::empty(shape, dtype_of<T>);
  std::mt19937 generator(4);
  std::generate_n(static_cast<T*>(Library::data(tensor)), product(shape),
                  [&] { return static_cast<T>(generator() % bound); });
  return tensor;
}

/// Looks up `count` rows of a table.
template <class Library>
Work take_work(std::int64_t rows, std::int64_t width, std::int64_t count) {
  const auto table = random_tensor<Library>({rows, width});
  const auto indices = random_indices<Library, std::int64_t>({count}, rows);
  auto out = Library::empty({count, width}, DType::float32);
  const auto expected = [=](std::int64_t i) {
    const std::int64_t row = static_cast<const std::int64_t*>(Library::data(indices))[i / width];
    return element_at(Library::data(table), DType::float32, (row * width) + (i % width));
  };
  return {
      .run = [=]() mutable { Library::take(out, table, indices); },
      .check =
          [=] { return matches(Library::data(out), DType::float32, count * width, 0, expected); },
      .bytes = 2 * count * width * std::int64_t{sizeof(float)}};
}

/// Gathers within each row of a matrix, or adds to the places that it would gather from.
template <class Library>
Work along_rows_work(std::int64_t rows, std::int64_t width, bool scatters) {
  const auto x = random_tensor<Library>({rows, width});
  const auto indices = random_indices<Library, std::int64_t>({rows, width}, width);
  auto out = Library::empty({rows, width}, DType::float32);
  std::fill_n(static_cast<float*>(Library::data(out)), rows * width, 0.0F);
  const auto check = [=] {
    const auto* source = static_cast<const float*>(Library::data(x));
    const auto* index = static_cast<const std::int64_t*>(Library::data(indices));
    std::vector<float> expected(rows * width);
    for (std::int64_t i = 0; i < rows * width; ++i) {
      const std::int64_t place = (i / width * width) + index[i];
      expected[scatters ? place : i] += source[scatters ? i : place];
    }
    return matches(Library::data(out), DType::float32, rows * width, 1e-5,
                   [&](std::int64_t i) { return expected[i]; });
  };
  const auto run = [=]() mutable {
    scatters ? Library::scatter_add(out, indices, x) : Library::take_along_axis(out, x, indices);
  };
  return {.run = run, .check = check};
}

/// The elements under a mask that is true for half of them, or their positions.
template <class Library>
Work mask_work(std::int64_t count, bool positions) {
  const auto x = random_tensor<Library>({count});
  const auto mask = random_indices<Library, bool>({count}, 2);
  const auto out = std::make_shared<typename Library::Tensor>();
  const auto check = [=] {
    std::vector<double> expected;
    for (std::int64_t i = 0; i < count; ++i) {
      if (!static_cast<const bool*>(Library::data(mask))[i]) continue;
      expected.push_back(positions ? static_cast<double>(i)
                                   : static_cast<const float*>(Library::data(x))[i]);
    }
    return out->size(0) == std::ssize(expected) &&
           matches(Library::data(*out), positions ? DType::int64 : DType::float32, out->size(0), 0,
                   [&](std::int64_t i) { return expected[i]; });
  };
  const auto run = [=] {
    *out = positions ? Library::nonzero(mask) : Library::take_masked(x, mask);
  };
  return {.run = run, .check = check};
}

template <class Library>
void add_indexing() {
  add_workload("take/large", [] { return take_work<Library>(32'768, 1024, 32'768); });
  for (const std::int64_t width : {1, 3, 16, 384}) {
    add_workload("index/take/" + std::to_string(width),
                 [=] { return take_work<Library>(30'000, width, (1 << 20) / width); });
  }
  for (const std::int64_t width : {8, 1024, 1 << 20}) {
    add_workload("index/take_along_axis/" + std::to_string(width),
                 [=] { return along_rows_work<Library>((1 << 20) / width, width, false); });
    add_workload("index/scatter/" + std::to_string(width),
                 [=] { return along_rows_work<Library>((1 << 20) / width, width, true); });
  }
  add_workload("mask/nonzero", [] { return mask_work<Library>(1 << 20, true); });
  add_workload("mask/take_masked", [] { return mask_work<Library>(1 << 20, false); });
}

}  // namespace tenon::bench
