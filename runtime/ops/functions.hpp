// What the records of the exponential and the trigonometric functions share.
#pragma once

#include "ops/elements.hpp"

namespace tenon::ops {

inline Tensor as_dtype(const Tensor& x, DType dtype) { return astype(x, dtype, {.copy = false}); }

/// A definition that computes float16 and bfloat16 in float32, and so rounds them once.
template <class... Inputs>
auto rounded_once(Tensor (*definition)(const Tensor&, Inputs...)) {
  return [definition](const Tensor& first, Inputs... others) {
    const DType dtype = size_of(first.dtype()) == 2 ? DType::float32 : first.dtype();
    return as_dtype(definition(as_dtype(first, dtype), as_dtype(others, dtype)...), first.dtype());
  };
}

/// The gradient rule of a holomorphic function, from its derivative in terms of its input.
template <class Derivative>
auto slope(Derivative derivative) {
  return
      [derivative](const Tensor& grad, const Tensor& x) { return grad * conjugate(derivative(x)); };
}

/// The same from the reciprocal of the derivative, which spares a pass.
template <class Reciprocal>
auto inverse_slope(Reciprocal reciprocal) {
  return
      [reciprocal](const Tensor& grad, const Tensor& x) { return grad / conjugate(reciprocal(x)); };
}

/// The same from the derivative in terms of the result.
template <class Derivative>
auto slope_by_result(Derivative derivative) {
  return [derivative](const Tensor& grad, Unused, const Tensor& y) {
    return grad * conjugate(derivative(y));
  };
}

}  // namespace tenon::ops
