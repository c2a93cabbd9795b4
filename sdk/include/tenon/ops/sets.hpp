// Tensors as sets. Distinct values come sorted; each NaN is one, and the two zeros are the same.
#pragma once

#include <tenon/call.hpp>

namespace tenon {

struct UniqueAllResult {
  Tensor values;
  /// Where each value first occurs, in row-major order.
  Tensor indices;
  /// For each element, the index of its value.
  Tensor inverse_indices;
  Tensor counts;
};

struct UniqueCountsResult {
  Tensor values;
  Tensor counts;
};

struct UniqueInverseResult {
  Tensor values;
  Tensor inverse_indices;
};

/// The distinct values.
inline Tensor unique_values(const Tensor& x) {
  return detail::invoke<"unique_values">({detail::box(x)});
}

/// The distinct values, and how often each occurs.
inline UniqueCountsResult unique_counts(const Tensor& x) {
  const auto results = detail::invoke_list<"unique_counts">({detail::box(x)});
  return {results[0], results[1]};
}

/// The distinct values, and which of them each element is.
inline UniqueInverseResult unique_inverse(const Tensor& x) {
  const auto results = detail::invoke_list<"unique_inverse">({detail::box(x)});
  return {results[0], results[1]};
}

/// The distinct values, with all that is known of them.
inline UniqueAllResult unique_all(const Tensor& x) {
  const auto results = detail::invoke_list<"unique_all">({detail::box(x)});
  return {results[0], results[1], results[2], results[3]};
}

struct IsinOptions {
  /// Asks for the opposite.
  bool invert = false;
};

/// Whether each element of x1 equals any of x2.
inline Tensor isin(const Operand& x1, const Operand& x2, const IsinOptions& options = {}) {
  return detail::invoke<"isin">({x1.raw(), x2.raw()}, {{"invert", detail::box(options.invert)}});
}

struct BincountOptions {
  /// Of the shape of x. They are summed, in place of a count.
  Tensor weights{};
  std::int64_t minlength = 0;
  /// The result's length, which no element may reach. With it, the op can be compiled.
  std::optional<std::int64_t> length{};
};

/// How often each integer from 0 on occurs in a vector.
inline Tensor bincount(const Tensor& x, const BincountOptions& options = {}) {
  using detail::box;
  return detail::invoke<"bincount">(
      {box(x), box(options.weights)},
      {{"minlength", box(options.minlength)}, {"length", box(options.length)}});
}

}  // namespace tenon
