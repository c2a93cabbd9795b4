// The records of the reductions.
#include "ops/support.hpp"

namespace tenon::ops {
namespace {

Shape reduced_shape(const Shape& shape, const Axes& axis, bool keepdims) {
  const auto reduced = normalize_axes(axis, shape.size());
  Shape result;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (!reduced[i] || keepdims) result.push_back(reduced[i] ? 1 : shape[i]);
  }
  return result;
}

/// Integers widen to the default integer dtype, or to the unsigned one of its width.
DType sum_dtype(const Context& context, DType dtype) {
  if (dtypes::inexact.contains(dtype)) return dtype;
  TenonDType widened = tenon_runtime_default_dtype(context.raw()->runtime, TENON_KIND_INTEGER);
  if (dtypes::unsigned_integer.contains(dtype)) widened += TENON_UINT8 - TENON_INT8;
  return std::max(dtype, DType{widened});
}

OpBuilder& reduction(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc)
      .input("x")
      .attribute<Axes>("axis")
      .sample({.shapes = {{3, 4}}})
      .sample({.shapes = {{2, 3, 4}}, .attributes = {{"axis", {0, -1}}}})
      .sample({.shapes = {{5, 3}}, .attributes = {{"axis", 0}, {"keepdims", true}}})
      .sample({.shapes = {{0, 3}}, .attributes = {{"axis", 0}}});
}

}  // namespace

void register_reductions(Registry& registry) {
  reduction(registry, "sum", "The sum along some axes.")
      .attribute<std::optional<DType>>("dtype")
      .attribute("keepdims", false)
      .shape([](const Context& context, const TensorSpec& x, const Axes& axis,
                std::optional<DType> dtype, bool keepdims) {
        return TensorSpec{reduced_shape(x.shape, axis, keepdims),
                          dtype ? *dtype : sum_dtype(context, x.dtype)};
      })
      .gradient([](const Tensor& grad, const TensorSpec& x, const Axes& axis) {
        return broadcast_to(
            grad.ndim() == 0 ? grad : reshape(grad, reduced_shape(x.shape, axis, true)), x.shape);
      });

  reduction(registry, "all", "Whether no element along some axes is zero.")
      .attribute("keepdims", false)
      .shape([](const TensorSpec& x, const Axes& axis, bool keepdims) {
        return TensorSpec{reduced_shape(x.shape, axis, keepdims), DType::bool_};
      });
}

}  // namespace tenon::ops
