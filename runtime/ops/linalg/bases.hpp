// The gradients of orthonormal columns, which a matrix determines only in part: not their phases,
// and not how they span a complement.
#pragma once

#include "ops/linalg/matrices.hpp"

namespace tenon::ops::linalg {

/// The gradient by the phase of each complex column, as a row.
inline Tensor phase_gradient(const Tensor& columns, const Tensor& grad) {
  return as_row(imag(vecdot(columns, grad, -2)));
}

/// From the gradient of normalised columns, that of columns whose phases are left free. `by_phase`
/// is for a loss that depends on the phases through more than these columns.
inline Tensor with_free_phases(const Tensor& columns, const Tensor& grad,
                               const Tensor& by_phase = {}) {
  if (!is_complex(columns.dtype()) || columns.size() == 0) return grad;
  // Rounding can change which magnitude is the largest, but that element has the largest real part.
  const Tensor parts = real(columns);
  const Tensor pivots = argmax(parts, -2, {.keepdims = true});
  const Tensor turns = (by_phase.defined() ? by_phase : phase_gradient(columns, grad)) /
                       take_along_axis(parts, pivots, -2);
  return grad - where(equal(indices_along(columns, -2), pivots), turns * std::complex(0.0, 1.0), 0);
}

/// For each matrix, whether turning its columns within their span changes the loss by more than
/// rounding. That is the skew part of columns^H grad, which is tried on one vector without a
/// pattern, because the whole product would cost more than the decomposition of a tall matrix did.
inline Tensor depends_on_basis(const Tensor& columns, const Tensor& grad) {
  const DType real = real_dtype(columns.dtype());
  const Tensor steps = astype(reshape(indices_along(columns, -1), {-1, 1}), real);
  const Tensor probe = astype(sin(square(steps + 1)), columns.dtype());
  const Tensor skew =
      adjoint_times(columns, matmul(grad, probe)) - adjoint_times(grad, matmul(columns, probe));
  return column_norms(skew) >
         vector_norm(grad, {-2, -1}, {.keepdims = true}) * std::sqrt(finfo(real).eps);
}

/// The gradient of the first `count` columns, where the others complete them to a basis. It is NaN
/// if the loss depends on how they do.
inline Tensor without_complement(const Tensor& columns, const Tensor& grad, std::int64_t count) {
  if (columns.size(-1) == count) return grad;
  const Tensor complement = from(columns, -1, count);
  const Tensor rest = with_free_phases(complement, from(grad, -1, count));
  Tensor result =
      before(grad, -1, count) - matmul(complement, adjoint_times(rest, before(columns, -1, count)));
  if (complement.size(-1) == 1) return result;
  return nan_where(depends_on_basis(complement.detach(), rest.detach()), result);
}

}  // namespace tenon::ops::linalg
