// Matrix products and other contractions.
#pragma once

#include <optional>
#include <string>
#include <tenon/call.hpp>
#include <vector>

namespace tenon {

/// With these, the result is alpha * x1 @ x2 + beta * addend.
struct MatmulOptions {
  Scalar alpha = 1;
  /// By default 1. With 0, the addend's elements are not read.
  std::optional<Scalar> beta{};
  /// It broadcasts. If `beta` is given it is by default `out`, so the product accumulates there.
  Tensor addend{};
  /// Takes an operand's complex conjugate, at no cost.
  bool conjugate_x1 = false;
  bool conjugate_x2 = false;
  /// An existing tensor to write into.
  Tensor out{};
};

/// The matrix product over the last two axes; the others broadcast. A 1-d operand is a vector.
inline Tensor matmul(const Tensor& x1, const Tensor& x2, const MatmulOptions& options = {}) {
  using detail::box;
  const Tensor& addend = options.beta && !options.addend.defined() ? options.out : options.addend;
  return detail::invoke<"matmul">({box(x1), box(x2), box(addend)},
                                  {{"alpha", options.alpha.raw()},
                                   {"beta", options.beta.value_or(1).raw()},
                                   {"conjugate_x1", box(options.conjugate_x1)},
                                   {"conjugate_x2", box(options.conjugate_x2)}},
                                  options.out);
}

/// Sums products over the last `axes` axes of x1 and as many first ones of x2.
inline Tensor tensordot(const Tensor& x1, const Tensor& x2, std::int64_t axes = 2) {
  using detail::box;
  return detail::invoke<"tensordot">({box(x1), box(x2)}, {{"axes", box(axes)}});
}

/// Sums products over `axes1` of x1 and the matching `axes2` of x2.
inline Tensor tensordot(const Tensor& x1, const Tensor& x2, const Shape& axes1,
                        const Shape& axes2) {
  using detail::box;
  return detail::invoke<"tensordot">({box(x1), box(x2)},
                                     {{"axes1", box(axes1)}, {"axes2", box(axes2)}});
}

/// The sum of conj(x1) * x2 along one axis; the others broadcast.
inline Tensor vecdot(const Tensor& x1, const Tensor& x2, Axis axis = {}) {
  using detail::box;
  return detail::invoke<"vecdot">({box(x1), box(x2)}, {{"axis", box(axis)}});
}

/// A contraction in Einstein's notation, as NumPy reads it: `einsum("...ij,jk->...ik", {a, b})`.
inline Tensor einsum(const std::string& subscripts, const std::vector<Tensor>& operands) {
  return detail::invoke<"einsum">(Inputs(operands).raw(),
                                  {{"subscripts", detail::box(subscripts)}});
}

/// A view of a diagonal of the last two axes: the main one, or one `offset` above it.
inline Tensor diagonal(const Tensor& x, std::int64_t offset = 0) {
  return detail::invoke<"diagonal">({detail::box(x)}, {{"offset", detail::box(offset)}});
}

}  // namespace tenon
