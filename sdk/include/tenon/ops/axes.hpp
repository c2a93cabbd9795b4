// Views that add, drop and move axes. Negative axes count from the end.
#pragma once

#include <tenon/call.hpp>
#include <vector>

namespace tenon {

/// Exchanges the last two axes.
inline Tensor matrix_transpose(const Tensor& x) {
  return detail::invoke<"matrix_transpose">({detail::box(x)});
}

/// Moves some axes to new places. The others keep their order.
inline Tensor moveaxis(const Tensor& x, const Shape& source, const Shape& destination) {
  using detail::box;
  return detail::invoke<"moveaxis">({box(x)},
                                    {{"source", box(source)}, {"destination", box(destination)}});
}

/// Adds axes of size 1, at these places in the result.
inline Tensor expand_dims(const Tensor& x, const Shape& axis = 0) {
  return detail::invoke<"expand_dims">({detail::box(x)}, {{"axis", detail::box(axis)}});
}

/// Drops axes of size 1.
inline Tensor squeeze(const Tensor& x, const Shape& axis) {
  return detail::invoke<"squeeze">({detail::box(x)}, {{"axis", detail::box(axis)}});
}

/// Each tensor, broadcast to the shape that they have in common.
inline std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& arrays) {
  if (arrays.empty()) return {};
  return detail::invoke_list<"broadcast_arrays">(Inputs(arrays).raw());
}

}  // namespace tenon
