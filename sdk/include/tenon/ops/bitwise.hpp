// Logic on truth values, where any element but zero is true, and on the bits of integers.
#pragma once

#include <tenon/call.hpp>

namespace tenon {

/// Whether both are true.
inline Tensor logical_and(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"logical_and">(into, x1, x2);
}

/// Whether either is true.
inline Tensor logical_or(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"logical_or">(into, x1, x2);
}

/// Whether just one is true.
inline Tensor logical_xor(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"logical_xor">(into, x1, x2);
}

/// Whether x is false.
inline Tensor logical_not(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"logical_not">(into, x);
}

/// The bits that both have.
inline Tensor bitwise_and(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"bitwise_and">(into, x1, x2);
}

/// The bits that either has.
inline Tensor bitwise_or(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"bitwise_or">(into, x1, x2);
}

/// The bits that just one has.
inline Tensor bitwise_xor(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"bitwise_xor">(into, x1, x2);
}

/// The bits that x lacks.
inline Tensor bitwise_invert(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"bitwise_invert">(into, x);
}

/// x1 << x2. A shift that is negative or past the width gives 0.
inline Tensor bitwise_left_shift(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"bitwise_left_shift">(into, x1, x2);
}

/// x1 >> x2, keeping the sign. A shift that is negative or past the width leaves only that.
inline Tensor bitwise_right_shift(const Operand& x1, const Operand& x2, const Into& into = {}) {
  return detail::elementwise<"bitwise_right_shift">(into, x1, x2);
}

}  // namespace tenon
