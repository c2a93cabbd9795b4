// Ops that reduce along axes. They give the same bits at any thread count.
#pragma once

#include <optional>
#include <tenon/call.hpp>

namespace tenon {

struct SumOptions {
  /// Keeps the reduced axes, with size 1.
  bool keepdims = false;
  /// The dtype to which elements are cast before they are added, and that of the result.
  std::optional<DType> dtype{};
  /// An existing tensor to write into.
  Tensor out{};
};

/// The sum. By default, bools and signed integers give int64 and unsigned ones uint64.
inline Tensor sum(const Tensor& x, const Axes& axis = {}, const SumOptions& options = {}) {
  using detail::box;
  return detail::invoke<"sum">(
      {box(x)},
      {{"axis", box(axis)}, {"dtype", box(options.dtype)}, {"keepdims", box(options.keepdims)}},
      options.out);
}

struct ReduceOptions {
  /// Keeps the reduced axes, with size 1.
  bool keepdims = false;
  /// An existing tensor to write into.
  Tensor out{};
};

/// Whether no element is zero.
inline Tensor all(const Tensor& x, const Axes& axis = {}, const ReduceOptions& options = {}) {
  using detail::box;
  return detail::invoke<"all">({box(x)}, {{"axis", box(axis)}, {"keepdims", box(options.keepdims)}},
                               options.out);
}

}  // namespace tenon
