// Elementwise ops and their operators. Inputs broadcast, and either of two may be a C++ number.
#pragma once

#include <concepts>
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

/// -x.
inline Tensor negative(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"negative">(into, x);
}

/// The complex conjugate, or a copy of a real tensor.
inline Tensor conj(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"conj">(into, x);
}

/// e to the power of x.
inline Tensor exp(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"exp">(into, x);
}

/// The hyperbolic tangent.
inline Tensor tanh(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"tanh">(into, x);
}

namespace detail {

/// Operands of which at least one is a tensor, so that arithmetic on numbers stays C++'s own.
template <class A, class B>
concept Operands = (std::same_as<A, Tensor> && std::convertible_to<const B&, Operand>) ||
                   (std::same_as<B, Tensor> && std::convertible_to<const A&, Operand>);

}  // namespace detail

template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator+(const A& a, const B& b) {
  return add(a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator-(const A& a, const B& b) {
  return subtract(a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator*(const A& a, const B& b) {
  return multiply(a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator/(const A& a, const B& b) {
  return divide(a, b);
}

inline Tensor operator-(const Tensor& x) { return negative(x); }

// Compound assignments write into the left tensor, which all its handles and views see.
inline Tensor operator+=(const Tensor& a, const Operand& b) { return add(a, b, {.out = a}); }
inline Tensor operator-=(const Tensor& a, const Operand& b) { return subtract(a, b, {.out = a}); }
inline Tensor operator*=(const Tensor& a, const Operand& b) { return multiply(a, b, {.out = a}); }
inline Tensor operator/=(const Tensor& a, const Operand& b) { return divide(a, b, {.out = a}); }

}  // namespace tenon
