// What the records of linear algebra share.
#include "ops/linalg/matrices.hpp"

#include <limits>

namespace tenon::ops {
namespace linalg {

Matrices::Matrices(const Shape& shape) {
  if (shape.size() < 2) fail(ErrorCode::shape, "needs two axes, but the shape is {}", shape);
  batch = std::span(shape.data(), shape.size() - 2);
  rows = shape[-2];
  columns = shape[-1];
}

Shape Matrices::with(const Shape& sizes) const {
  Shape shape = batch;
  for (const std::int64_t size : sizes) shape.push_back(size);
  return shape;
}

Matrices square_matrices(const Shape& shape) {
  const Matrices matrices(shape);
  if (matrices.rows != matrices.columns) {
    fail(ErrorCode::shape, "needs square matrices, but the shape is {}", shape);
  }
  return matrices;
}

OpBuilder& primitive(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc).dtypes(decomposable).kernels_from("lapack").batch(batch_leading);
}

Tensor diagonal_mask(const Tensor& x) {
  return x.runtime().eye(x.size(-2),
                         {.n_cols = x.size(-1), .dtype = DType::bool_, .device = x.device()});
}

Tensor nan_where(const Tensor& condition, const Tensor& x) {
  const Tensor one = x.runtime().ones({}, real_dtype(x.dtype()), x.device());
  return x * where(condition, std::numeric_limits<double>::quiet_NaN(), one);
}

Tensor unpermuted(const Tensor& rows, const Tensor& permutation) {
  return take_along_axis(rows, as_column(argsort(permutation)), -2);
}

Tensor largest(const Tensor& magnitudes, const Axes& axis) {
  // Unlike a maximum, a sum has a value for no elements.
  return magnitudes.size() == 0 ? sum(magnitudes, axis, {.keepdims = true})
                                : max(magnitudes, axis, {.keepdims = true});
}

}  // namespace linalg

void register_linalg(Registry& registry) {
  linalg::register_determinants(registry);
  linalg::register_eigenproblems(registry);
  linalg::register_exponential(registry);
  linalg::register_factors(registry);
  linalg::register_norms(registry);
  linalg::register_products(registry);
  linalg::register_singular_values(registry);
  linalg::register_systems(registry);
}

}  // namespace tenon::ops
