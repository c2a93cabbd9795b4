// Ops that reduce along some axes, by default all. They give the same bits at any thread count.
#pragma once

#include <optional>
#include <tenon/call.hpp>

namespace tenon {

struct ReduceOptions {
  /// Keeps the reduced axes, with size 1.
  bool keepdims = false;
  /// An existing tensor to write into.
  Tensor out{};
};

struct SumOptions {
  /// The dtype to which elements are cast first, and that of the result. By default, bools and
  /// signed integers give int64 and unsigned ones uint64.
  std::optional<DType> dtype{};
  /// Keeps the reduced axes, with size 1.
  bool keepdims = false;
  /// An existing tensor to write into.
  Tensor out{};
};

namespace detail {

template <Name name>
Tensor reduce(const Tensor& x, const TenonValue& axis, const ReduceOptions& options) {
  return invoke<name>({box(x)}, {{"axis", axis}, {"keepdims", box(options.keepdims)}}, options.out);
}

template <Name name>
Tensor accumulate(const Tensor& x, const Axes& axis, const SumOptions& options) {
  return invoke<name>(
      {box(x)},
      {{"axis", box(axis)}, {"dtype", box(options.dtype)}, {"keepdims", box(options.keepdims)}},
      options.out);
}

}  // namespace detail

/// The sum.
inline Tensor sum(const Tensor& x, const Axes& axis = {}, const SumOptions& options = {}) {
  return detail::accumulate<"sum">(x, axis, options);
}

/// The product.
inline Tensor prod(const Tensor& x, const Axes& axis = {}, const SumOptions& options = {}) {
  return detail::accumulate<"prod">(x, axis, options);
}

/// The largest element, or NaN if there is one. `maximum` compares two operands.
inline Tensor max(const Tensor& x, const Axes& axis = {}, const ReduceOptions& options = {}) {
  return detail::reduce<"max">(x, detail::box(axis), options);
}

/// The smallest element, or NaN if there is one. `minimum` compares two operands.
inline Tensor min(const Tensor& x, const Axes& axis = {}, const ReduceOptions& options = {}) {
  return detail::reduce<"min">(x, detail::box(axis), options);
}

/// The index of the first largest element or NaN. Without an axis, it counts in row-major order.
inline Tensor argmax(const Tensor& x, std::optional<std::int64_t> axis = {},
                     const ReduceOptions& options = {}) {
  return detail::reduce<"argmax">(x, detail::box(axis), options);
}

/// The same for the smallest element.
inline Tensor argmin(const Tensor& x, std::optional<std::int64_t> axis = {},
                     const ReduceOptions& options = {}) {
  return detail::reduce<"argmin">(x, detail::box(axis), options);
}

/// Whether no element is zero.
inline Tensor all(const Tensor& x, const Axes& axis = {}, const ReduceOptions& options = {}) {
  return detail::reduce<"all">(x, detail::box(axis), options);
}

/// Whether any element is not zero.
inline Tensor any(const Tensor& x, const Axes& axis = {}, const ReduceOptions& options = {}) {
  return detail::reduce<"any">(x, detail::box(axis), options);
}

/// How many elements are not zero.
inline Tensor count_nonzero(const Tensor& x, const Axes& axis = {},
                            const ReduceOptions& options = {}) {
  return detail::reduce<"count_nonzero">(x, detail::box(axis), options);
}

}  // namespace tenon
