// The records of the reductions. A backend supplies sum and max, and the others follow from those.
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

constexpr DTypeSet ordered_dtypes = dtypes::integer | dtypes::floating | DType::bool_;

Axes axes_of(Bound axis) { return axis ? Axes(*axis) : Axes(); }

TensorSpec total_spec(const Context& context, const TensorSpec& x, const Axes& axis,
                      std::optional<DType> dtype, bool keepdims) {
  return {reduced_shape(x.shape, axis, keepdims), total_dtype(context, x.dtype, dtype)};
}

template <DType dtype>
TensorSpec spec_in(const TensorSpec& x, const Axes& axis, bool keepdims) {
  return {reduced_shape(x.shape, axis, keepdims), dtype};
}

TensorSpec extreme_spec(const TensorSpec& x, const Axes& axis, bool keepdims) {
  if (term_count(x.shape, axis) == 0) {
    fail(ErrorCode::shape,
         "cannot choose among no elements: a reduced axis of {} is empty; test for that first",
         x.shape);
  }
  return {reduced_shape(x.shape, axis, keepdims), x.dtype};
}

TensorSpec position_spec(const TensorSpec& x, Bound axis, bool keepdims) {
  return {extreme_spec(x, axes_of(axis), keepdims).shape, DType::int64};
}

/// A tensor whose last axis holds the terms of each result.
struct Lines {
  Lines(const Tensor& x, const Axes& axis) {
    const auto reduced = normalize_axes(axis, x.ndim());
    for (const bool last : {false, true}) {
      for (std::int64_t i = 0; i < x.ndim(); ++i) {
        if (reduced[i] == last) order.push_back(i);
      }
    }
    const Tensor permuted = permute_dims(x, order);
    permuted_shape = permuted.shape();
    std::int64_t results = 1;
    for (const std::int64_t size : reduced_shape(x.shape(), axis, false)) results *= size;
    terms = reshape(permuted, {results, results == 0 ? 0 : x.size() / results});
  }

  /// A tensor in the shape of `terms`, in that of x.
  [[nodiscard]] Tensor restore(const Tensor& values) const {
    Shape inverse = order;
    for (std::size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<std::int64_t>(i);
    return permute_dims(reshape(values, permuted_shape), inverse);
  }

  Shape order;
  Shape permuted_shape;
  Tensor terms;
};

Tensor define_prod(const Context& context, const Tensor& x, const Axes& axis,
                   std::optional<DType> dtype, bool keepdims) {
  const Tensor running =
      cumulative_prod(Lines(x, axis).terms, 1,
                      {.dtype = total_dtype(context, x.dtype(), dtype), .include_initial = true});
  return reshape(clone(select(running, 1, -1)), reduced_shape(x.shape(), axis, keepdims));
}

/// The product of the other terms is found without a division, so zeros need no care.
Tensor prod_gradient(const Tensor& grad, const Tensor& x, const Axes& axis) {
  const Lines lines(widest(converted(x, grad.dtype())), axis);
  const Tensor others = join_products(products_before(lines.terms, 1),
                                      flip(products_before(flip(lines.terms, 1), 1), 1));
  return with_kept_axes(grad, x.shape(), axis) * conjugate(lines.restore(others));
}

/// Reverses the order of all numbers, which negation does not do for integers.
Tensor mirrored(const Tensor& x) {
  if (x.dtype() == DType::bool_) return logical_not(x);
  return dtypes::floating.contains(x.dtype()) ? -x : bitwise_invert(x);
}

/// Which elements tie for an extreme that was found among them.
Tensor ties_for(const Tensor& x, const Tensor& extreme) {
  const Tensor same = equal(x, extreme);
  return dtypes::floating.contains(x.dtype()) ? logical_or(same, isnan(x)) : same;
}

Tensor extreme_gradient(const Tensor& grad, const Tensor& x, const Tensor& extreme,
                        const Axes& axis) {
  const Tensor ties = ties_for(x, with_kept_axes(extreme, x.shape(), axis));
  const Tensor whole = with_kept_axes(widened(grad), x.shape(), axis);
  return where(ties, whole / count_nonzero(ties, axis, {.keepdims = true}), 0);
}

using FindValue = Tensor (*)(const Tensor&, const Axes&, const ReduceOptions&);
using FindPosition = Tensor (*)(const Tensor&, Bound, const ReduceOptions&);

/// Without an axis, it finds the first line that holds the extreme, and so never has to flatten x.
template <FindValue value_of, FindPosition position_of>
Tensor define_position(const Tensor& input, Bound axis, bool keepdims) {
  const Tensor x = input.detach();
  const Shape shape = reduced_shape(x.shape(), axes_of(axis), keepdims);
  if (x.ndim() == 0) return x.runtime().zeros({}, DType::int64, x.device());
  if (axis || x.ndim() == 1) {
    const std::int64_t along = axis.value_or(0);
    const Tensor ties = ties_for(x, value_of(x, along, {.keepdims = true}));
    return reshape(min(where(ties, indices_along(x, along), x.size(along)), along), shape);
  }
  const Tensor line = position_of(reshape(value_of(x, -1, {}), {-1}), 0, {.keepdims = true});
  return reshape(line * x.size(-1) + take(reshape(position_of(x, -1, {}), {-1}), line), shape);
}

OpBuilder& total(Registry& registry, const char* name, const char* doc) {
  return reduction(registry, name, doc)
      .attribute<std::optional<DType>>("dtype")
      .attribute("keepdims", false)
      .shape(total_spec)
      .sample({.shapes = {{0, 3}}, .attributes = {{"axis", 0}}});
}

OpBuilder& extreme(Registry& registry, const char* name, const char* doc) {
  return reduction(registry, name, doc)
      .attribute("keepdims", false)
      .dtypes(ordered_dtypes)
      .shape(extreme_spec)
      .gradient(extreme_gradient);
}

OpBuilder& position(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc)
      .input("x")
      .attribute<Bound>("axis")
      .attribute("keepdims", false)
      .dtypes(ordered_dtypes)
      .shape(position_spec)
      .batch(batch_along_axis)
      .sample({.shapes = {{3, 4}}})
      .sample({.shapes = {{2, 3, 4}}, .attributes = {{"axis", -1}}})
      .sample({.shapes = {{5, 3}}, .attributes = {{"axis", 0}, {"keepdims", true}}});
}

}  // namespace

OpBuilder& reduction(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc)
      .input("x")
      .attribute<Axes>("axis")
      .batch(batch_along_axes)
      .sample({.shapes = {{3, 4}}})
      .sample({.shapes = {{2, 3, 4}}, .attributes = {{"axis", {0, -1}}}})
      .sample({.shapes = {{5, 3}}, .attributes = {{"axis", 0}, {"keepdims", true}}});
}

Shape reduced_shape(const Shape& shape, const Axes& axis, bool keepdims) {
  const auto reduced = normalize_axes(axis, shape.size());
  Shape result;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (!reduced[i] || keepdims) result.push_back(reduced[i] ? 1 : shape[i]);
  }
  return result;
}

double term_count(const Shape& shape, const Axes& axis) {
  const auto reduced = normalize_axes(axis, shape.size());
  double count = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (reduced[i]) count *= static_cast<double>(shape[i]);
  }
  return count;
}

Tensor with_kept_axes(const Tensor& result, const Shape& input, const Axes& axis) {
  return result.ndim() == 0 ? result : reshape(result, reduced_shape(input, axis, true));
}

/// Integers widen to the default integer dtype, or to the unsigned one of its width.
DType total_dtype(const Context& context, DType dtype, std::optional<DType> given) {
  if (given || dtypes::inexact.contains(dtype)) return given.value_or(dtype);
  auto wide = static_cast<TenonDType>(default_dtype(context, TENON_KIND_INTEGER));
  if (dtypes::unsigned_integer.contains(dtype)) wide += TENON_UINT8 - TENON_INT8;
  return std::max(dtype, DType{wide});
}

void register_reductions(Registry& registry) {
  total(registry, "sum", "The sum along some axes.")
      .gradient([](const Tensor& grad, const TensorSpec& x, const Axes& axis) {
        return broadcast_to(with_kept_axes(grad, x.shape, axis), x.shape);
      })
      .tangent(linear_tangents);
  total(registry, "prod", "The product along some axes.")
      .define(define_prod)
      .gradient(prod_gradient);

  extreme(registry, "max", "The largest element along some axes, or NaN if there is one.");
  extreme(registry, "min", "The smallest element along some axes, or NaN if there is one.")
      .define([](const Tensor& x, const Axes& axis, bool keepdims) {
        return mirrored(max(mirrored(x), axis, {.keepdims = keepdims}));
      });

  position(registry, "argmax", "The index of the first largest element or NaN along an axis.")
      .define(define_position<max, argmax>);
  position(registry, "argmin", "The index of the first smallest element or NaN along an axis.")
      .define(define_position<min, argmin>);

  reduction(registry, "count_nonzero", "How many elements along some axes are not zero.")
      .attribute("keepdims", false)
      .shape(spec_in<DType::int64>)
      .define([](const Tensor& x, const Axes& axis, bool keepdims) {
        return sum(converted(x, DType::bool_), axis, {.dtype = DType::int64, .keepdims = keepdims});
      });
  reduction(registry, "any", "Whether any element along some axes is not zero.")
      .attribute("keepdims", false)
      .shape(spec_in<DType::bool_>)
      .define([](const Tensor& x, const Axes& axis, bool keepdims) {
        return astype(count_nonzero(x, axis, {.keepdims = keepdims}), DType::bool_);
      });
  reduction(registry, "all", "Whether no element along some axes is zero.")
      .attribute("keepdims", false)
      .shape(spec_in<DType::bool_>)
      .define([](const Tensor& x, const Axes& axis, bool keepdims) {
        const Tensor zeros = logical_not(converted(x, DType::bool_));
        return logical_not(any(zeros, axis, {.keepdims = keepdims}));
      });
}

}  // namespace tenon::ops
