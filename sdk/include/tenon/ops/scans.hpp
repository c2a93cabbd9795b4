// Running totals and differences along an axis.
#pragma once

#include <optional>
#include <tenon/call.hpp>

namespace tenon {

struct ScanOptions {
  /// The dtype to which elements are cast first, and that of the result. The default is `sum`'s.
  std::optional<DType> dtype{};
  /// Starts with the total of no elements, which makes the axis longer by one.
  bool include_initial = false;
  /// An existing tensor to write into.
  Tensor out{};
  /// Runs from the end of the axis to its start, so an initial total stands last.
  bool reverse = false;
};

namespace detail {

template <Name name>
Tensor scan(const Tensor& x, std::optional<std::int64_t> axis, const ScanOptions& options) {
  return invoke<name>({box(x)},
                      {{"axis", box(axis)},
                       {"dtype", box(options.dtype)},
                       {"include_initial", box(options.include_initial)},
                       {"reverse", box(options.reverse)}},
                      options.out);
}

}  // namespace detail

/// The running sum. Only a 1-d tensor needs no axis.
inline Tensor cumulative_sum(const Tensor& x, std::optional<std::int64_t> axis = {},
                             const ScanOptions& options = {}) {
  return detail::scan<"cumulative_sum">(x, axis, options);
}

/// The running product. Only a 1-d tensor needs no axis.
inline Tensor cumulative_prod(const Tensor& x, std::optional<std::int64_t> axis = {},
                              const ScanOptions& options = {}) {
  return detail::scan<"cumulative_prod">(x, axis, options);
}

struct DiffOptions {
  /// How many times the differences are taken.
  std::int64_t n = 1;
  /// Elements to put before and after those of `x` first.
  Tensor prepend{};
  Tensor append{};
};

/// Each element less the one before it.
inline Tensor diff(const Tensor& x, Axis axis = {}, const DiffOptions& options = {}) {
  using detail::box;
  return detail::invoke<"diff">({box(x), box(options.prepend), box(options.append)},
                                {{"axis", box(axis)}, {"n", box(options.n)}});
}

}  // namespace tenon
