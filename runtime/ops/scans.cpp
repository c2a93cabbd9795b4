// The records of the running totals, and of diff.
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

std::int64_t scan_axis(const Shape& shape, Bound axis) {
  if (!axis && shape.size() != 1) {
    fail(ErrorCode::invalid_argument,
         "only a 1-d tensor needs no axis, but x has the shape {}; give \"axis\" or reshape x",
         shape);
  }
  return static_cast<std::int64_t>(normalize_axis(axis.value_or(0), shape.size()));
}

TensorSpec scan_spec(const Context& context, const TensorSpec& x, Bound axis,
                     std::optional<DType> dtype, bool include_initial) {
  TensorSpec result{x.shape, total_dtype(context, x.dtype, dtype)};
  std::int64_t& length = result.shape[scan_axis(x.shape, axis)];
  if (__builtin_add_overflow(length, include_initial ? 1 : 0, &length)) {
    fail(ErrorCode::shape, "with the initial value, the axis is longer than 2^63");
  }
  return result;
}

Tensor head(const Tensor& x, std::int64_t axis, std::int64_t stop) {
  return slice(x, axis, {0, stop});
}

Tensor tail(const Tensor& x, std::int64_t axis, std::int64_t start) {
  return slice(x, axis, {start, x.size(axis)});
}

/// x's shape, with a size of 1 along the axis.
Shape slab_of(const Tensor& x, std::int64_t axis) {
  Shape shape = x.shape();
  shape[axis] = 1;
  return shape;
}

/// Each round doubles the number of terms that an element sums up.
template <Tensor (*step)(const Operand&, const Operand&, const Into&), int initial>
Tensor scan_by_doubling(const Context& context, const Tensor& x, std::int64_t axis,
                        std::optional<DType> dtype, bool include_initial) {
  const DType result = total_dtype(context, x.dtype(), dtype);
  Tensor totals = astype(x, result);
  totals = dtypes::inexact.contains(result) ? widest(totals) : converted(totals, DType::int64);
  for (std::int64_t reach = 1; x.size() != 0 && reach < x.size(axis); reach *= 2) {
    const Tensor longer = step(head(totals, axis, -reach), tail(totals, axis, reach), {});
    totals = concat({head(totals, axis, reach), longer}, axis);
  }
  if (include_initial) {
    const Tensor first = x.runtime().full(slab_of(x, axis), initial, totals.dtype(), x.device());
    totals = concat({first, totals}, axis);
  }
  return converted(totals, result);
}

template <auto op, auto step, int initial>
Tensor define_scan(const Context& context, const Tensor& x, Bound given_axis,
                   std::optional<DType> dtype, bool include_initial, bool reverse) {
  const std::int64_t axis = scan_axis(x.shape(), given_axis);
  if (!reverse) return scan_by_doubling<step, initial>(context, x, axis, dtype, include_initial);
  const ScanOptions forward{.dtype = dtype, .include_initial = include_initial};
  return clone(flip(op(flip(x, axis), axis, forward), axis));
}

Tensor flipped_if(bool reverse, const Tensor& x, std::int64_t axis) {
  return reverse ? flip(x, axis) : x;
}

Tensor cumulative_sum_gradient(const Tensor& grad, Bound given_axis, std::optional<DType> /*dtype*/,
                               bool include_initial, bool reverse) {
  const std::int64_t axis = given_axis.value_or(0);
  const Tensor terms = tail(flipped_if(reverse, grad, axis), axis, include_initial ? 1 : 0);
  return flipped_if(!reverse, cumulative_sum(flip(terms, axis), axis), axis);
}

/// An element's gradient is the product before it, times r[i] = grad[i] + x[i + 1] r[i + 1]. That
/// recurrence is solved by doubling, and with no division, zeros need no care.
Tensor cumulative_prod_gradient(const Tensor& grad, const Tensor& x, Bound given_axis,
                                std::optional<DType> /*dtype*/, bool include_initial,
                                bool reverse) {
  const std::int64_t axis = given_axis.value_or(0);
  const Tensor factors = conjugate(widest(converted(flipped_if(reverse, x, axis), grad.dtype())));
  Tensor sums = widest(tail(flipped_if(reverse, grad, axis), axis, include_initial ? 1 : 0));
  // The products of the `reach` factors that follow each element.
  Tensor spans = tail(factors, axis, 1);
  for (std::int64_t reach = 1; x.size() != 0 && reach < x.size(axis); reach *= 2) {
    const Tensor longer = head(sums, axis, -reach) + join_products(spans, tail(sums, axis, reach));
    sums = concat({longer, tail(sums, axis, -reach)}, axis);
    spans = join_products(head(spans, axis, -reach), tail(spans, axis, reach));
  }
  return flipped_if(reverse, join_products(products_before(factors, axis), sums), axis);
}

Tensor define_diff(const Tensor& x, const Tensor& prepend, const Tensor& append, std::int64_t axis,
                   std::int64_t n) {
  if (n < 0) fail(ErrorCode::invalid_argument, "\"n\" is {}, but must not be negative", n);
  const Shape slab = slab_of(x, axis);
  std::vector<Tensor> parts;
  for (const Tensor& part : {prepend, x, append}) {
    if (part.defined()) parts.push_back(part.ndim() == 0 ? broadcast_to(part, slab) : part);
  }
  Tensor result = parts.size() == 1 && n > 0 ? x : concat(parts, axis);
  if (n > 0 && (n >= result.size(axis) || result.size() == 0)) {
    return clone(tail(result, axis, n));
  }
  for (; n > 0; --n) {
    const Tensor later = tail(result, axis, 1);
    const Tensor earlier = head(result, axis, -1);
    result = result.dtype() == DType::bool_ ? not_equal(later, earlier) : later - earlier;
  }
  return result;
}

OpBuilder& scan(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc)
      .input("x")
      .attribute<Bound>("axis")
      .attribute<std::optional<DType>>("dtype")
      .attribute("include_initial", false)
      .added_later()
      .attribute("reverse", false)
      .shape(scan_spec)
      .batch(batch_along_axis)
      .sample({.shapes = {{6}}})
      .sample({.shapes = {{2, 5, 3}}, .attributes = {{"axis", 1}}})
      .sample({.shapes = {{3, 4}}, .attributes = {{"axis", -1}, {"include_initial", true}}})
      .sample({.shapes = {{5}}, .attributes = {{"include_initial", true}, {"reverse", true}}});
}

}  // namespace

Tensor products_before(const Tensor& x, std::int64_t axis) {
  return head(cumulative_prod(x, axis, {.include_initial = true}), axis, -1);
}

Tensor join_products(const Tensor& a, const Tensor& b) {
  const auto tamed = [](const Tensor& part, const Tensor& other) {
    return where(logical_and(isinf(part), equal(other, 0)), 0, part);
  };
  return tamed(a, b) * tamed(b, a);
}

void register_scans(Registry& registry) {
  scan(registry, "cumulative_sum", "The running sum along an axis.")
      .define(define_scan<cumulative_sum, add, 0>)
      .gradient(cumulative_sum_gradient)
      .tangent(linear_tangents);
  scan(registry, "cumulative_prod", "The running product along an axis.")
      .define(define_scan<cumulative_prod, multiply, 1>)
      .gradient(cumulative_prod_gradient);

  registry.op("diff", "Each element less the one before it along an axis, n times over.")
      .input("x")
      .optional_input("prepend")
      .optional_input("append")
      .attribute("axis", -1)
      .attribute("n", 1)
      .define(define_diff)
      .sample({.shapes = {{3, 5}}})
      .sample({.shapes = {{4, 3}, {2, 3}, {1, 3}}, .attributes = {{"axis", 0}, {"n", 2}}});
}

}  // namespace tenon::ops
