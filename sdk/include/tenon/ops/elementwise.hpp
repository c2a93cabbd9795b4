// Elementwise ops and their operators. Inputs broadcast, and either of two may be a C++ number.
#pragma once

#include <concepts>
#include <tenon/call.hpp>

namespace tenon {

/// x1 + x2; for bools, "or".
inline Tensor add(Operand x1, Operand x2, const Into& into = {}) {
  return detail::invoke<"add">({x1.raw(), x2.raw()}, {}, into.out);
}

/// x1 - x2.
inline Tensor subtract(Operand x1, Operand x2, const Into& into = {}) {
  return detail::invoke<"subtract">({x1.raw(), x2.raw()}, {}, into.out);
}

/// x1 * x2; for bools, "and".
inline Tensor multiply(Operand x1, Operand x2, const Into& into = {}) {
  return detail::invoke<"multiply">({x1.raw(), x2.raw()}, {}, into.out);
}

/// x1 / x2. Integers give the default floating dtype.
inline Tensor divide(Operand x1, Operand x2, const Into& into = {}) {
  return detail::invoke<"divide">({x1.raw(), x2.raw()}, {}, into.out);
}

/// -x.
inline Tensor negative(const Tensor& x, const Into& into = {}) {
  return detail::invoke<"negative">({detail::box(x)}, {}, into.out);
}

/// The complex conjugate, or a copy of a real tensor.
inline Tensor conj(const Tensor& x, const Into& into = {}) {
  return detail::invoke<"conj">({detail::box(x)}, {}, into.out);
}

/// e to the power of x.
inline Tensor exp(const Tensor& x, const Into& into = {}) {
  return detail::invoke<"exp">({detail::box(x)}, {}, into.out);
}

/// The hyperbolic tangent.
inline Tensor tanh(const Tensor& x, const Into& into = {}) {
  return detail::invoke<"tanh">({detail::box(x)}, {}, into.out);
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
inline Tensor operator+=(const Tensor& a, Operand b) { return add(a, b, {.out = a}); }
inline Tensor operator-=(const Tensor& a, Operand b) { return subtract(a, b, {.out = a}); }
inline Tensor operator*=(const Tensor& a, Operand b) { return multiply(a, b, {.out = a}); }
inline Tensor operator/=(const Tensor& a, Operand b) { return divide(a, b, {.out = a}); }

}  // namespace tenon
