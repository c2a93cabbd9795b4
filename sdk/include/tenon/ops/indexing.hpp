// Reading and replacing elements by index or mask. A negative index counts from the end, and one
// out of range is an error.
#pragma once

#include <optional>
#include <tenon/call.hpp>
#include <tenon/index.hpp>
#include <vector>

namespace tenon {

/// The slices at `indices` of an axis, whose place their shape takes. Only a 1-d x needs no axis.
inline Tensor take(const Tensor& x, const Tensor& indices, std::optional<std::int64_t> axis = {},
                   const Into& into = {}) {
  using detail::box;
  return detail::invoke<"take">({box(x), box(indices)}, {{"axis", box(axis)}}, into.out);
}

/// For each of `indices`, which have x's rank, the element at that index of one axis and at the
/// same place on the others. Those broadcast.
inline Tensor take_along_axis(const Tensor& x, const Tensor& indices, Axis axis = {},
                              const Into& into = {}) {
  using detail::box;
  return detail::invoke<"take_along_axis">({box(x), box(indices)}, {{"axis", box(axis)}}, into.out);
}

struct UpdateOptions {
  /// Adds the updates to the elements that they would replace.
  bool add = false;
  /// An existing tensor to write into, which may be `x`.
  Tensor out{};
};

/// A copy of `x` with `updates`, broadcast, in the places that `take_along_axis` would read. Of
/// several for one place, the last wins.
inline Tensor scatter(const Tensor& x, const Tensor& indices, const Operand& updates,
                      Axis axis = {}, const UpdateOptions& options = {}) {
  using detail::box;
  return detail::invoke<"scatter">({box(x), box(indices), updates.raw()},
                                   {{"axis", box(axis)}, {"add", box(options.add)}}, options.out);
}

/// The same, but each place gets the "sum", "prod", "max" or "min" of its element and its updates.
inline Tensor scatter_reduce(const Tensor& x, const Tensor& indices, const Tensor& updates,
                             const std::string& reduction, Axis axis = {}) {
  using detail::box;
  return detail::invoke<"scatter_reduce">({box(x), box(indices), box(updates)},
                                          {{"reduction", box(reduction)}, {"axis", box(axis)}});
}

/// NumPy's `x[mask]`: the bool mask covers the leading axes, which become one.
inline Tensor take_masked(const Tensor& x, const Tensor& mask) {
  return detail::invoke<"take_masked">({detail::box(x), detail::box(mask)});
}

/// The indices of the elements that are not zero, in row-major order: one tensor for each axis.
inline std::vector<Tensor> nonzero(const Tensor& x) {
  return detail::invoke_list<"nonzero">({detail::box(x)});
}

}  // namespace tenon
