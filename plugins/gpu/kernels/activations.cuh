// The steps of the activations.
#pragma once

#include "kernels/exponential.cuh"

namespace tenon::gpu::steps {

/// Beyond 1000 every gate is 0 or 1, and an infinite x would turn that into NaN.
template <class T>
TENON_DEVICE T gated(T x, T gate) {
  return (x < -1000 ? -1000 : x) * gate;
}

template <class T>
TENON_DEVICE T gelu_erf(T x) {
  return gated(x, erfc(x * static_cast<T>(-0.70710678118654752)) / 2);
}

/// (1 + tanh u) / 2 is sigmoid(2u), which does not cancel.
template <class T>
TENON_DEVICE T gelu_tanh(T x) {
  constexpr double linear = 1.5957691216057307;
  return gated(x,
               sigmoid(x * fma(x * x, static_cast<T>(0.044715 * linear), static_cast<T>(linear))));
}

template <class T>
TENON_DEVICE T silu(T x) {
  return gated(x, sigmoid(x));
}

template <class T>
TENON_DEVICE T elu(T x, double alpha) {
  return x < 0 ? static_cast<T>(alpha) * expm1(x) : x;
}

template <class T>
TENON_DEVICE T log_softmax_gradient(T grad, T y, T total) {
  if (y != y && grad == 0 && total == 0) return 0;
  return y > static_cast<T>(-0.5) ? (grad - total) - total * expm1(y) : grad - total * exp(y);
}

}  // namespace tenon::gpu::steps
