// C++ operators for the elementwise ops.
#pragma once

#include <concepts>
#include <tenon/index.hpp>
#include <tenon/ops/arithmetic.hpp>
#include <tenon/ops/bitwise.hpp>
#include <tenon/ops/comparison.hpp>

namespace tenon {
namespace detail {

/// Operands of which at least one is a tensor, so that arithmetic on numbers stays C++'s own.
template <class A, class B>
concept Operands = (std::same_as<A, Tensor> && std::convertible_to<const B&, Operand>) ||
                   (std::same_as<B, Tensor> && std::convertible_to<const A&, Operand>);

template <Name op>
Tensor update(const Assigned& a, const Operand& b) {
  Tensor result = elementwise<op>({a.tensor}, a.tensor, b);
  if (a.is_temporary) return Selection::write_back(a.tensor);
  return result;
}

}  // namespace detail

inline Tensor operator+(const Tensor& x) { return positive(x); }
inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_invert(x); }

template <class A, detail::Operands<A> B>
Tensor operator+(const A& a, const B& b) {
  return add(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator-(const A& a, const B& b) {
  return subtract(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator*(const A& a, const B& b) {
  return multiply(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator/(const A& a, const B& b) {
  return divide(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator%(const A& a, const B& b) {
  return remainder(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator&(const A& a, const B& b) {
  return bitwise_and(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator|(const A& a, const B& b) {
  return bitwise_or(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator^(const A& a, const B& b) {
  return bitwise_xor(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator<<(const A& a, const B& b) {
  return bitwise_left_shift(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator>>(const A& a, const B& b) {
  return bitwise_right_shift(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator==(const A& a, const B& b) {
  return equal(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator!=(const A& a, const B& b) {
  return not_equal(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator<(const A& a, const B& b) {
  return less(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator<=(const A& a, const B& b) {
  return less_equal(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator>(const A& a, const B& b) {
  return greater(a, b);
}

template <class A, detail::Operands<A> B>
Tensor operator>=(const A& a, const B& b) {
  return greater_equal(a, b);
}

// Compound assignments write into the left tensor, which all its handles and views see.
inline Tensor operator+=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"add">(a, b);
}
inline Tensor operator-=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"subtract">(a, b);
}
inline Tensor operator*=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"multiply">(a, b);
}
inline Tensor operator/=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"divide">(a, b);
}
inline Tensor operator%=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"remainder">(a, b);
}
inline Tensor operator&=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"bitwise_and">(a, b);
}
inline Tensor operator|=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"bitwise_or">(a, b);
}
inline Tensor operator^=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"bitwise_xor">(a, b);
}
inline Tensor operator<<=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"bitwise_left_shift">(a, b);
}
inline Tensor operator>>=(const detail::Assigned& a, const Operand& b) {
  return detail::update<"bitwise_right_shift">(a, b);
}

}  // namespace tenon
