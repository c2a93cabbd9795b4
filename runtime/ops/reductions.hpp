// What the records of the reductions, the statistics and the scans share.
#pragma once

#include "ops/support.hpp"

namespace tenon::ops {

/// Starts a reduction of `x` along `axis`, with samples.
OpBuilder& reduction(Registry& registry, const char* name, const char* doc);

Shape reduced_shape(const Shape& shape, const Axes& axis, bool keepdims);

/// How many elements go into each result.
double term_count(const Shape& shape, const Axes& axis);

/// A reduction's result, in a shape that broadcasts against that of its input.
Tensor with_kept_axes(const Tensor& result, const Shape& input, const Axes& axis);

/// The dtype of a sum or a product, unless one is `given`.
DType total_dtype(const Context& context, DType dtype, std::optional<DType> given);

/// The 16-bit floats have too few digits for totals, and too small a range for counts.
inline DType working_dtype(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

/// `astype`, without its copy of a tensor that has the dtype.
inline Tensor converted(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : astype(x, dtype);
}

inline Tensor widened(const Tensor& x) { return converted(x, working_dtype(x.dtype())); }

/// In double precision, where the parts of a narrower product neither overflow nor underflow.
inline Tensor widest(const Tensor& x) { return converted(x, result_type(x, DType::float64)); }

/// For each element, the product of those before it along the axis.
Tensor products_before(const Tensor& x, std::int64_t axis);

/// a * b for parts of a longer product, where a zero in one outweighs an overflow in the other.
Tensor join_products(const Tensor& a, const Tensor& b);

}  // namespace tenon::ops
