// Ops that other ops are made of, and that the SDK has no functions for.
#pragma once

#include <tenon/call.hpp>
#include <vector>

namespace tenon::ops {

inline Tensor gelu_erf(const Tensor& x) { return detail::elementwise<"gelu_erf">({}, x); }
inline Tensor gelu_tanh(const Tensor& x) { return detail::elementwise<"gelu_tanh">({}, x); }

/// The mean and the standard deviation of each channel of x. With a y of the same shape, its mean
/// and the covariance follow. Those of 16-bit floats are float32.
inline std::vector<Tensor> channel_moments(const Tensor& x, const Tensor& y = {}) {
  return detail::invoke_list<"channel_moments">({detail::box(x), detail::box(y)},
                                                {{"deviation", detail::box(true)}});
}

/// (x - center) * scale + shift, in one pass.
inline Tensor rescale(const Operand& x, const Operand& center, const Operand& scale,
                      const Operand& shift) {
  return detail::elementwise<"rescale">({}, x, center, scale, shift);
}

}  // namespace tenon::ops
