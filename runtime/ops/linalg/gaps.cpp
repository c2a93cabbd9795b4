// Tells the gaps that can be divided by from those that are rounding, and bounds the error.
#include "ops/linalg/gaps.hpp"

#include <limits>

namespace tenon::ops::linalg {
namespace {

/// The error of a quotient that nothing is known of.
constexpr double unbounded = std::numeric_limits<double>::infinity();

Tensor frobenius(const Tensor& x) { return vector_norm(x, {-2, -1}, {.keepdims = true}); }

}  // namespace

GapDivider::GapDivider(const Tensor& values, const Tensor& values_grad)
    : epsilon_(finfo(values.dtype()).eps),
      tolerance_(std::pow(epsilon_, 1.0 / 6)),
      values_(as_row(abs(values.detach()))),
      resolution_(largest(values_, -1) * epsilon_),
      trusted_(zeros_like(resolution_)),
      repeated_(trusted_),
      error_(trusted_) {
  if (!values_grad.defined()) return;
  slopes_ = as_row(abs(values_grad.detach()));
  trusted_ = frobenius(slopes_);
}

/// For V f(L) V^H under the weights W, a slope is f' W_ii, a stretch f W_ii and a shear f W_ij. The
/// quotient is f' W_ij. Slopes that are all 0 say nothing: see `weights_by_value`.
Tensor GapDivider::omissions(const Pairs& pairs, const Tensor& shears,
                             const Tensor& rounding) const {
  const Tensor is_known = logical_and(pairs.stretches > rounding, largest(slopes_, -1) > 0);
  const Tensor is_involved = logical_or(pairs.slopes > 0, shears > rounding);
  return where(is_known, pairs.slopes * (shears / pairs.stretches),
               where(is_involved, full_like(resolution_, unbounded), 0));
}

Tensor GapDivider::divide(const Pairs& pairs) {
  const Tensor sizes = pairs.sizes.defined() ? pairs.sizes : abs(pairs.torques.detach());
  Tensor gaps = abs(pairs.gaps.detach());
  if (pairs.exempt.defined()) gaps = where(pairs.exempt, unbounded, gaps);
  const auto count = static_cast<double>(std::max<std::int64_t>(values_.size(-1), 1));
  const Tensor rounding = pairs.weights * (16 * epsilon_);
  // Equal values can come out this far apart, but the small ones of a graded matrix are closer.
  const double spread = 4 * std::sqrt(count + 4);
  const Tensor is_near = gaps <= resolution_ * spread;
  const Tensor limit = resolution_ * 8;
  const Tensor is_repeated = logical_and(
      gaps <= limit, logical_or(gaps <= pairs.values * std::sqrt(epsilon_), pairs.values <= limit));
  Tensor is_zero = logical_and(is_near, sizes <= rounding);

  if (slopes_.defined()) {
    const Tensor& shears = pairs.shears.defined() ? pairs.shears : sizes;
    // A column's rounding is spread over its directions, of which a single torque has one.
    const double share = pairs.sizes.defined() ? 1 : 1 / std::sqrt(count);
    const Tensor noise =
        ((pairs.weights * share) + shears + (pairs.slopes * pairs.values)) * (4 * epsilon_);
    const Tensor by_division = where(gaps > 0, noise / gaps, unbounded);
    // The first is a generous bound, but this is an estimate, and so is held to the root of
    // epsilon.
    const Tensor by_omission =
        omissions(pairs, shears, rounding) * (tolerance_ / std::sqrt(epsilon_));
    const Tensor is_close = gaps <= resolution_ * std::max(spread, 16 / tolerance_);
    is_zero = logical_and(is_zero, by_omission <= by_division);
    error_ = hypot(error_, frobenius(where(is_zero, by_omission, where(is_close, by_division, 0))));
    const Tensor quotients = where(is_zero, 0, sizes / gaps);
    trusted_ = hypot(trusted_, frobenius(where(is_repeated, 0, quotients)));
    repeated_ = hypot(repeated_, frobenius(where(is_repeated, quotients, 0)));
  } else {
    // More than rounding means that the loss depends on which vectors were chosen.
    const Tensor depends = logical_and(is_repeated, sizes > pairs.weights * std::sqrt(epsilon_));
    error_ = where(any(depends, {-2, -1}, {.keepdims = true}), unbounded, error_);
    is_zero = logical_or(is_zero, is_repeated);
  }
  if (pairs.exempt.defined()) is_zero = logical_or(is_zero, pairs.exempt);
  return where(is_zero, 0, pairs.torques / where(is_zero, 1, pairs.gaps));
}

Tensor GapDivider::checked(const Tensor& gradient) const {
  // A loss that depends on which vectors were chosen has quotients near 1 / epsilon times the rest.
  const Tensor is_wrong =
      logical_or(logical_or(isinf(error_), error_ > hypot(trusted_, repeated_) * tolerance_),
                 repeated_ * std::sqrt(epsilon_) > trusted_);
  return nan_where(is_wrong, gradient);
}

}  // namespace tenon::ops::linalg
