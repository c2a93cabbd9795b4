// The division by the gaps between eigenvalues or singular values, which their vectors' gradients
// need. It is right, or else makes the matrix's whole gradient NaN.
#pragma once

#include "ops/linalg/matrices.hpp"

namespace tenon::ops::linalg {

/// Pairs of values, whose vectors turn towards each other by `torques / gaps`. The members are
/// matrices that broadcast, and only the first two are differentiated.
struct Pairs {
  Tensor torques;
  Tensor gaps;
  /// The magnitude of each torque, if that is a whole column.
  Tensor sizes{};
  /// The larger magnitude of the two values.
  Tensor values;
  /// The norms of the two vectors' gradients, to which a torque's rounding is proportional.
  Tensor weights;
  /// The magnitudes of the loss's derivatives: by the two values, unless it uses no value; by the
  /// lengths of the two vectors; and by moving one along the other, unless that is `sizes`.
  Tensor slopes;
  Tensor stretches;
  Tensor shears{};
  /// Where this is true there is no pair, and the quotient is 0.
  Tensor exempt{};
};

/// Where values are equal within rounding, so is the torque of a loss of the space that their
/// vectors span, and its quotient is 0. That of a loss such as V f(L) V^H is rounding too, but its
/// quotient is not, and cannot be had from first derivatives.
class GapDivider {
 public:
  /// `values_grad` is undefined if the loss uses no value.
  GapDivider(const Tensor& values, const Tensor& values_grad);

  /// The magnitudes of the values, and of their gradient, as rows. The second may be undefined.
  [[nodiscard]] const Tensor& values() const { return values_; }
  [[nodiscard]] const Tensor& slopes() const { return slopes_; }

  Tensor divide(const Pairs& pairs);

  /// `gradient`, with NaN for each matrix whose quotients so far cannot be trusted.
  [[nodiscard]] Tensor checked(const Tensor& gradient) const;

 private:
  /// What giving 0 to each pair may leave out.
  [[nodiscard]] Tensor omissions(const Pairs& pairs, const Tensor& shears,
                                 const Tensor& rounding) const;

  double epsilon_;
  /// The share of the gradient's norm that the bound on its error may reach.
  double tolerance_;
  Tensor values_;
  Tensor slopes_;
  /// For each matrix: the rounding of its largest value, and three norms. They are of the gradient
  /// without the repeated pairs, of those pairs' quotients, and of what rounding may have done.
  Tensor resolution_;
  Tensor trusted_;
  Tensor repeated_;
  Tensor error_;
};

/// For each pair, from a row with a number for each value.
inline Tensor pair_sums(const Tensor& row) {
  return row.defined() ? row + matrix_transpose(row) : row;
}
inline Tensor pair_maxima(const Tensor& row) { return maximum(row, matrix_transpose(row)); }

/// The weights of a fresh decomposition's vectors in the gradient of the values alone. If they are
/// differentiated in turn, they may be a function of the values, which the vectors' rule must know.
inline Tensor weights_by_value(const Tensor& grad, const Tensor& values) {
  return grad.requires_grad() ? grad + (values * 0) : grad;
}

}  // namespace tenon::ops::linalg
