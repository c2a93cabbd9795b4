// What the records of linear algebra share.
//
// Every kernel of these ops keeps to this:
// - It takes batches in any layout, and empty ones. The batches of two inputs broadcast.
// - Two inputs may differ in dtype. It computes in their promoted dtype, which the outputs show.
// - A matrix that has no result is an ErrorCode::linalg, which gives its index in the batch.
// - A matrix with an infinity or NaN among the elements that are read gives that error or NaNs.
// - A vector that is unique only up to a sign or phase is *normalised*: its element of largest
//   magnitude, the first if there are several, is real and positive. So results do not depend on
//   the library or the device, and the gradients rely on it.
#pragma once

#include <tenon/ops/linalg.hpp>

#include "ops/support.hpp"

namespace tenon::ops::linalg {

inline constexpr DTypeSet decomposable = DType::float32 | DType::float64 | dtypes::complex;

/// The shape of a batch of matrices, taken apart. Fewer than two axes are an error.
struct Matrices {
  explicit Matrices(const Shape& shape);

  /// The batch's shape, followed by more sizes.
  [[nodiscard]] Shape with(const Shape& sizes) const;
  [[nodiscard]] std::int64_t shorter() const { return std::min(rows, columns); }

  Shape batch;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

/// The same, where any matrices but square ones are an error.
Matrices square_matrices(const Shape& shape);

/// The shape rule of an op that gives a square matrix for a square matrix.
inline TensorSpec square_spec(const TensorSpec& x) {
  square_matrices(x.shape);
  return x;
}

/// Starts an op of matrices that only a decomposition computes.
OpBuilder& primitive(Registry& registry, const char* name, const char* doc);

inline Tensor adjoint(const Tensor& x) { return matrix_transpose(conjugate(x)); }
inline Tensor hermitian_part(const Tensor& x) { return (x + adjoint(x)) * 0.5; }
inline Tensor skew_part(const Tensor& x) { return (x - adjoint(x)) * 0.5; }

/// a^H b.
inline Tensor adjoint_times(const Tensor& a, const Tensor& b) {
  return matmul(matrix_transpose(a), b, {.conjugate_x1 = true});
}
/// a b^H.
inline Tensor times_adjoint(const Tensor& a, const Tensor& b) {
  return matmul(a, matrix_transpose(b), {.conjugate_x2 = true});
}

/// The rows or columns before `index`, and those from it on.
inline Tensor before(const Tensor& x, std::int64_t axis, std::int64_t index) {
  return slice(x, axis, {0, index});
}
inline Tensor from(const Tensor& x, std::int64_t axis, std::int64_t index) {
  return slice(x, axis, {index, x.size(axis)});
}

/// A batch of vectors as matrices of one row, or of one column.
inline Tensor as_row(const Tensor& x) { return expand_dims(x, -2); }
inline Tensor as_column(const Tensor& x) { return expand_dims(x, -1); }

/// One bool matrix of the size of x's, which is true on its diagonal.
Tensor diagonal_mask(const Tensor& x);

/// The norm of each column, as a row through which no gradient flows.
inline Tensor column_norms(const Tensor& x) {
  return vector_norm(x.detach(), -2, {.keepdims = true});
}

/// A product, so that the result's own gradient is NaN there too.
Tensor nan_where(const Tensor& condition, const Tensor& x);

/// Undoes the exchanges of rows that lu_factor made.
Tensor unpermuted(const Tensor& rows, const Tensor& permutation);

/// The largest of some magnitudes, or 0 if there are none. It keeps the axes.
Tensor largest(const Tensor& magnitudes, const Axes& axis);

void register_determinants(Registry& registry);
void register_eigenproblems(Registry& registry);
void register_exponential(Registry& registry);
void register_factors(Registry& registry);
void register_norms(Registry& registry);
void register_products(Registry& registry);
void register_singular_values(Registry& registry);
void register_systems(Registry& registry);

}  // namespace tenon::ops::linalg
