// Circular and hyperbolic functions, in radians. Integers give the default floating dtype.
#pragma once

#include <tenon/call.hpp>

namespace tenon {

/// The sine.
inline Tensor sin(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"sin">(into, x);
}

/// The cosine.
inline Tensor cos(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"cos">(into, x);
}

/// The tangent.
inline Tensor tan(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"tan">(into, x);
}

/// The inverse sine.
inline Tensor asin(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"asin">(into, x);
}

/// The inverse cosine.
inline Tensor acos(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"acos">(into, x);
}

/// The inverse tangent.
inline Tensor atan(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"atan">(into, x);
}

/// The angle of the point (x2, x1), from -pi to pi.
inline Tensor atan2(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"atan2">(into, x1, x2);
}

/// The angle of a complex number, from -pi to pi, which is real.
inline Tensor angle(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"angle">(into, x);
}

/// The hyperbolic sine.
inline Tensor sinh(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"sinh">(into, x);
}

/// The hyperbolic cosine.
inline Tensor cosh(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"cosh">(into, x);
}

/// The hyperbolic tangent.
inline Tensor tanh(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"tanh">(into, x);
}

/// The inverse hyperbolic sine.
inline Tensor asinh(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"asinh">(into, x);
}

/// The inverse hyperbolic cosine.
inline Tensor acosh(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"acosh">(into, x);
}

/// The inverse hyperbolic tangent.
inline Tensor atanh(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"atanh">(into, x);
}

}  // namespace tenon
