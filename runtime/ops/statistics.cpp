// The records of the statistics.
#include <limits>

#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

DType inexact_dtype(const Context& context, DType dtype) {
  return dtypes::inexact.contains(dtype) ? dtype : default_dtype(context, TENON_KIND_REAL);
}

/// x in the dtype in which its statistics are computed.
Tensor prepared(const Tensor& x) {
  return dtypes::inexact.contains(x.dtype()) ? widened(x) : widest(x);
}

TensorSpec mean_spec(const Context& context, const TensorSpec& x, const Axes& axis, bool keepdims) {
  return {reduced_shape(x.shape, axis, keepdims), inexact_dtype(context, x.dtype)};
}

TensorSpec spread_spec(const Context& context, const TensorSpec& x, const Axes& axis,
                       double /*correction*/, bool keepdims) {
  return {reduced_shape(x.shape, axis, keepdims), real_dtype(inexact_dtype(context, x.dtype))};
}

/// What the sum of squares is divided by.
double freedom(const Tensor& x, const Axes& axis, double correction) {
  const double terms = term_count(x.shape(), axis);
  return terms > std::max(correction, 0.0) ? terms - correction
                                           : std::numeric_limits<double>::quiet_NaN();
}

/// The second mean makes up for the rounding of the first, which matters if that is large.
Tensor deviations(const Tensor& x, const Axes& axis) {
  const Tensor rough = x - mean(x, axis, {.keepdims = true});
  return rough - mean(rough, axis, {.keepdims = true});
}

Tensor define_var(const Context& context, const Tensor& x, const Axes& axis, double correction,
                  bool keepdims) {
  if (is_complex(x.dtype())) {
    const VarianceOptions options{.correction = correction, .keepdims = keepdims};
    return var(real(x), axis, options) + var(imag(x), axis, options);
  }
  const Tensor distances = deviations(prepared(x), axis);
  const Tensor squares = sum(distances * distances, axis, {.keepdims = keepdims});
  return converted(squares / freedom(x, axis, correction), inexact_dtype(context, x.dtype()));
}

Tensor var_gradient(const Tensor& grad, const Tensor& x, const Axes& axis, double correction) {
  const Tensor scale = widened(grad) * (2 / freedom(x, axis, correction));
  return with_kept_axes(scale, x.shape(), axis) * deviations(widened(x), axis);
}

Tensor std_gradient(const Tensor& grad, const Tensor& x, const Tensor& result, const Axes& axis,
                    double correction) {
  const Tensor is_flat = equal(result, 0);
  const Tensor unit = with_kept_axes(where(is_flat, 1, result), x.shape(), axis);
  const Tensor share = where(is_flat, 0, widened(grad) / freedom(x, axis, correction));
  // This quotient is near 1 however large or small x is.
  return deviations(widened(x), axis) / unit * with_kept_axes(share, x.shape(), axis);
}

/// What to subtract from the terms so that no finite one overflows. It cancels out of the result,
/// and so needs no gradient.
Tensor shift_for(const Tensor& x, const Axes& axis) {
  if (x.size() == 0) return zeros_beside(x, reduced_shape(x.shape(), axis, true));
  const Tensor largest = max(real(x.detach()), axis, {.keepdims = true});
  return where(isfinite(largest), largest, 0);
}

Tensor define_logsumexp(const Context& context, const Tensor& x, const Axes& axis, bool keepdims) {
  const Tensor terms = prepared(x);
  const Tensor shift = shift_for(terms, axis);
  const Tensor result = log(sum(exp(terms - shift), axis, {.keepdims = true})) + shift;
  return converted(reshape(result, reduced_shape(x.shape(), axis, keepdims)),
                   inexact_dtype(context, x.dtype()));
}

/// exp(x - result) would be shorter, but loses as many digits as the result has before its point.
Tensor logsumexp_gradient(const Tensor& grad, const Tensor& x, const Axes& axis) {
  const Tensor terms = widened(x);
  const Tensor weights = conjugate(exp(terms - shift_for(terms, axis)));
  const Tensor total = sum(weights, axis, {.keepdims = true});
  return weights * (with_kept_axes(grad, x.shape(), axis) / where(equal(total, 0), 1, total));
}

OpBuilder& spread(Registry& registry, const char* name, const char* doc) {
  return reduction(registry, name, doc)
      .attribute("correction", 0.0)
      .attribute("keepdims", false)
      .shape(spread_spec)
      .sample({.shapes = {{2, 5}}, .attributes = {{"axis", 1}, {"correction", 1.0}}});
}

}  // namespace

void register_statistics(Registry& registry) {
  reduction(registry, "mean", "The arithmetic mean along some axes.")
      .attribute("keepdims", false)
      .shape(mean_spec)
      .define([](const Context& context, const Tensor& x, const Axes& axis, bool keepdims) {
        const Tensor total = sum(prepared(x), axis, {.keepdims = keepdims});
        return converted(total / term_count(x.shape(), axis), inexact_dtype(context, x.dtype()));
      })
      .gradient([](const Tensor& grad, const TensorSpec& x, const Axes& axis) {
        const Tensor share = converted(widened(grad) / term_count(x.shape, axis), x.dtype);
        return broadcast_to(with_kept_axes(share, x.shape, axis), x.shape);
      })
      .tangent(linear_tangents);

  spread(registry, "var", "The variance along some axes.")
      .define(define_var)
      .gradient(var_gradient);
  spread(registry, "std", "The standard deviation along some axes.")
      .define([](const Context& context, const Tensor& x, const Axes& axis, double correction,
                 bool keepdims) {
        const VarianceOptions options{.correction = correction, .keepdims = keepdims};
        if (is_complex(x.dtype()))
          return hypot(std(real(x), axis, options), std(imag(x), axis, options));
        return converted(sqrt(var(prepared(x), axis, options)), inexact_dtype(context, x.dtype()));
      })
      .gradient(std_gradient);

  reduction(registry, "logsumexp", "log(sum(exp(x))) along some axes, without overflow.")
      .attribute("keepdims", false)
      .shape(mean_spec)
      .define(define_logsumexp)
      .gradient(logsumexp_gradient);
}

}  // namespace tenon::ops
