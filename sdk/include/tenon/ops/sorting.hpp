// Sorting, and searching in sorted tensors. NaN counts as the largest value. Indices are int64.
#pragma once

#include <string>
#include <tenon/call.hpp>

namespace tenon {

struct SortOptions {
  bool descending = false;
  /// Keeps equal elements in their order.
  bool stable = true;
  /// An existing tensor to write into.
  Tensor out{};
};

namespace detail {

template <Name name>
Tensor order(const Tensor& x, std::int64_t axis, const SortOptions& options) {
  return invoke<name>({box(x)},
                      {{"axis", box(axis)},
                       {"descending", box(options.descending)},
                       {"stable", box(options.stable)}},
                      options.out);
}

}  // namespace detail

/// The elements in order along an axis.
inline Tensor sort(const Tensor& x, Axis axis = {}, const SortOptions& options = {}) {
  return detail::order<"sort">(x, axis, options);
}

/// The indices that would sort along an axis.
inline Tensor argsort(const Tensor& x, Axis axis = {}, const SortOptions& options = {}) {
  return detail::order<"argsort">(x, axis, options);
}

struct TopKOptions {
  /// "largest" or "smallest".
  std::string mode = "largest";
};

struct TopKResult {
  Tensor values;
  Tensor indices;
};

/// The `k` most extreme elements along an axis, the most extreme first.
inline TopKResult top_k(const Tensor& x, std::int64_t k, Axis axis = {},
                        const TopKOptions& options = {}) {
  using detail::box;
  const auto results = detail::invoke_list<"top_k">(
      {box(x)}, {{"k", box(k)}, {"axis", box(axis)}, {"mode", box(options.mode)}});
  return {results[0], results[1]};
}

struct SearchOptions {
  /// "left" or "right": on which side of equal elements.
  std::string side = "left";
  /// The indices that sort x1, if it is not sorted itself.
  Tensor sorter{};
};

/// Where each element of x2 would go in the sorted 1-d x1.
inline Tensor searchsorted(const Tensor& x1, const Operand& x2, const SearchOptions& options = {}) {
  using detail::box;
  return detail::invoke<"searchsorted">({box(x1), x2.raw(), box(options.sorter)},
                                        {{"side", box(options.side)}});
}

}  // namespace tenon
