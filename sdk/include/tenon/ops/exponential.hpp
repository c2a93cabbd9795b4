// Exponentials, logarithms and powers. But for `pow`, integers give the default floating dtype.
#pragma once

#include <tenon/call.hpp>

namespace tenon {

/// e to the power of x.
inline Tensor exp(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"exp">(into, x);
}

/// exp(x) - 1, accurate near 0.
inline Tensor expm1(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"expm1">(into, x);
}

/// The natural logarithm.
inline Tensor log(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"log">(into, x);
}

/// log(1 + x), accurate near 0.
inline Tensor log1p(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"log1p">(into, x);
}

/// The logarithm to base 2.
inline Tensor log2(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"log2">(into, x);
}

/// The logarithm to base 10.
inline Tensor log10(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"log10">(into, x);
}

/// log(exp(x1) + exp(x2)), without overflow.
inline Tensor logaddexp(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"logaddexp">(into, x1, x2);
}

/// x1 to the power of x2.
inline Tensor pow(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"pow">(into, x1, x2);
}

/// The square root.
inline Tensor sqrt(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"sqrt">(into, x);
}

/// 1 / sqrt(x).
inline Tensor rsqrt(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"rsqrt">(into, x);
}

/// sqrt(x1 * x1 + x2 * x2), without early overflow or underflow.
inline Tensor hypot(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"hypot">(into, x1, x2);
}

/// 1 / (1 + exp(-x)).
inline Tensor sigmoid(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"sigmoid">(into, x);
}

/// log(1 + exp(x)), without overflow.
inline Tensor softplus(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"softplus">(into, x);
}

}  // namespace tenon
