// Elementwise arithmetic. Inputs broadcast, and an Operand may be a C++ number.
#pragma once

#include <tenon/call.hpp>

namespace tenon {

/// x1 + x2; for bools, "or".
inline Tensor add(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"add">(into, x1, x2);
}

/// x1 - x2.
inline Tensor subtract(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"subtract">(into, x1, x2);
}

/// x1 * x2; for bools, "and".
inline Tensor multiply(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"multiply">(into, x1, x2);
}

/// x1 / x2. Integers give the default floating dtype.
inline Tensor divide(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"divide">(into, x1, x2);
}

/// x1 / x2, rounded down. An integer divided by zero gives 0.
inline Tensor floor_divide(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"floor_divide">(into, x1, x2);
}

/// What `floor_divide` leaves, which has the sign of x2.
inline Tensor remainder(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"remainder">(into, x1, x2);
}

/// -x.
inline Tensor negative(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"negative">(into, x);
}

/// A copy of x.
inline Tensor positive(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"positive">(into, x);
}

/// The complex conjugate, or a copy of a real tensor.
inline Tensor conj(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"conj">(into, x);
}

/// The magnitude, which is real.
inline Tensor abs(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"abs">(into, x);
}

/// x / |x|, or 0 where x is 0.
inline Tensor sign(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"sign">(into, x);
}

/// x * x.
inline Tensor square(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"square">(into, x);
}

/// 1 / x.
inline Tensor reciprocal(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"reciprocal">(into, x);
}

/// The larger of the two, or NaN if either is.
inline Tensor maximum(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"maximum">(into, x1, x2);
}

/// The smaller of the two, or NaN if either is.
inline Tensor minimum(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"minimum">(into, x1, x2);
}

/// maximum(x, 0), whose gradient at 0 is 0.
inline Tensor relu(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"relu">(into, x);
}

/// The magnitude of x1 with the sign of x2.
inline Tensor copysign(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"copysign">(into, x1, x2);
}

/// The number that follows x1 in the direction of x2.
inline Tensor nextafter(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"nextafter">(into, x1, x2);
}

/// minimum(maximum(x, min), max). A bound may be `{}`, for none.
inline Tensor clip(const Tensor& x, const Operand& min = {}, const Operand& max = {},
                   const Into& into = {}) {
  return detail::elementwise<"clip">(into, x, min, max);
}

}  // namespace tenon
