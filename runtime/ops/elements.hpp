// What the records of arithmetic, rounding, comparisons and bitwise ops share.
#pragma once

#include <bit>

#include "ops/support.hpp"

namespace tenon::ops {

inline constexpr DTypeSet real_dtypes = dtypes::integer | dtypes::floating;
inline constexpr DTypeSet ordered_dtypes = real_dtypes | DType::bool_;

inline bool is_floating(DType dtype) { return dtypes::floating.contains(dtype); }

/// The gradient rule of an op that is constant between its steps.
inline Tensor flat(const Tensor& grad) { return zeros_beside(grad, grad.shape()); }

/// A view of a real tensor's bits as integers, of the signedness of `byte`: int8 or uint8.
inline Tensor bits_of(const Tensor& x, DType byte = DType::int8) {
  return reinterpret(x, DType{static_cast<int>(byte) + std::countr_zero(size_of(x.dtype()))});
}

/// A complex tensor like `z`, with these parts. No gradient flows through it.
inline Tensor with_parts(const Tensor& z, const Tensor& re, const Tensor& im) {
  Tensor result = z.runtime().empty(z.shape(), z.dtype(), z.device());
  copy(real(result), re);
  copy(imag(result), im);
  return result;
}

}  // namespace tenon::ops
