// Rounding to whole numbers, in the same dtype.
#pragma once

#include <tenon/call.hpp>

namespace tenon {

/// Rounds up.
inline Tensor ceil(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"ceil">(into, x);
}

/// Rounds down.
inline Tensor floor(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"floor">(into, x);
}

/// Rounds towards zero.
inline Tensor trunc(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"trunc">(into, x);
}

/// Rounds to the nearest, and a tie to the even one.
inline Tensor round(const Tensor& x, const Into& into = {}) {
  return detail::elementwise<"round">(into, x);
}

}  // namespace tenon
