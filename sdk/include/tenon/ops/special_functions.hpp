// The error functions, and the gamma function's logarithm and its derivatives. They are real.
#pragma once

#include <tenon/call.hpp>

namespace tenon {

/// The error function.
inline Tensor erf(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"erf">(into, x);
}

/// 1 - erf(x), with all its digits for large x.
inline Tensor erfc(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"erfc">(into, x);
}

/// The logarithm of the magnitude of the gamma function.
inline Tensor lgamma(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"lgamma">(into, x);
}

/// Derivative n + 1 of `lgamma`, for n up to 16. With n = 0 it is the digamma function.
inline Tensor polygamma(const Tensor& x, std::int64_t n, const Into& into = {}) {
  return detail::invoke<"polygamma">({detail::box(x)}, {{"n", detail::box(n)}}, into.out);
}

}  // namespace tenon
