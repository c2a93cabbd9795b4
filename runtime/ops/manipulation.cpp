// The records of the ops that join tensors, split them and replace their parts.
#include "ops/support.hpp"

namespace tenon::ops {
namespace {

using Sizes = std::vector<std::int64_t>;

TensorSpec concat_spec(const std::vector<TensorSpec>& arrays, std::int64_t axis) {
  TensorSpec result = arrays.front();
  const std::size_t along = normalize_axis(axis, result.shape.size());
  result.shape[along] = 0;
  // Starting from the highest dtype makes the result independent of the inputs' order.
  result.dtype = std::ranges::max(arrays, {}, &TensorSpec::dtype).dtype;
  for (const auto& [shape, dtype] : arrays) {
    Shape expected = result.shape;
    if (shape.size() == expected.size()) expected[along] = shape[along];
    if (shape != expected) {
      fail(ErrorCode::shape, "cannot join {} and {} along axis {}: their other sizes differ",
           arrays.front().shape, shape, along);
    }
    if (__builtin_add_overflow(result.shape[along], shape[along], &result.shape[along])) {
      fail(ErrorCode::shape, "the joined axis is longer than 2^63");
    }
    result.dtype = promote_types(result.dtype, dtype);
  }
  return result;
}

Sizes sizes_along(const std::vector<TensorSpec>& arrays, std::int64_t axis) {
  Sizes sizes;
  sizes.reserve(arrays.size());
  for (const auto& [shape, dtype] : arrays) sizes.push_back(shape[axis]);
  return sizes;
}

std::vector<Tensor> split_views(const Tensor& x, const Sizes& sizes, std::int64_t axis) {
  const std::int64_t length = x.size(axis);
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > length - start) break;
    parts.push_back(slice(x, axis, {start, start + size}));
    start += size;
  }
  if (parts.size() != sizes.size() || start != length) {
    fail(ErrorCode::shape,
         "the sizes must not be negative, and add up to {}, the length of axis {}", length, axis);
  }
  return parts;
}

}  // namespace

void register_manipulation(Registry& registry) {
  registry.op("concat", "Joins tensors along an axis.")
      .input_list("arrays")
      .attribute("axis", 0)
      .define([](const std::vector<Tensor>& arrays, std::int64_t axis) {
        std::vector<TensorSpec> specs;
        specs.reserve(arrays.size());
        for (const Tensor& x : arrays) specs.push_back({x.shape(), x.dtype()});
        const auto [shape, dtype] = concat_spec(specs, axis);
        Tensor result = arrays.front().runtime().empty(shape, dtype, arrays.front().device());
        const auto parts = split_views(result, sizes_along(specs, axis), axis);
        for (std::size_t i = 0; i < parts.size(); ++i) copy(parts[i], arrays[i]);
        return result;
      })
      .gradient([](const Tensor& grad, const std::vector<TensorSpec>& arrays, std::int64_t axis) {
        return split(grad, sizes_along(arrays, axis), axis);
      })
      .sample({.shapes = {{2, 3}, {2, 0}, {2, 1}}, .attributes = {{"axis", -1}}});

  registry.op("split", "Views of consecutive parts of an axis.")
      .input("x")
      .attribute<Sizes>("sizes")
      .attribute("axis", 0)
      .define(split_views)
      .gradient([](const std::vector<Tensor>& grads, Unused, const Sizes& /*sizes*/,
                   std::int64_t axis) { return concat(grads, axis); })
      .sample({.shapes = {{2, 5}}, .attributes = {{"sizes", {2, 0, 3}}, {"axis", 1}}});

  slice_attributes(registry.op("slice_update", "A copy of x with one slice replaced."))
      .input("x")
      .input("update")
      .attribute("add", false)
      .define([](const Tensor& x, const Tensor& update, std::int64_t axis, Bound start, Bound stop,
                 std::int64_t step, bool adds) {
        Tensor result = clone(x);
        const Tensor part = slice(result, axis, {start, stop, step});
        if (adds) {
          part += update;
        } else {
          copy(part, update);
        }
        return result;
      })
      .gradient("x",
                [](const Tensor& grad, std::int64_t axis, Bound start, Bound stop,
                   std::int64_t step, bool adds) {
                  return adds ? grad
                              : slice_update(grad, zeros_beside(grad, {}), axis,
                                             {start, stop, step});
                })
      .gradient("update", [](const Tensor& grad, std::int64_t axis, Bound start, Bound stop,
                             std::int64_t step) { return slice(grad, axis, {start, stop, step}); })
      .sample({.shapes = {{3, 5}, {3}}, .attributes = {{"axis", 1}, {"step", -2}}});
}

}  // namespace tenon::ops
