// The records of the ops that give another view of the same elements.
#include "core/layout.hpp"
#include "ops/support.hpp"
#include "ops/view_layout.hpp"

namespace tenon::ops {
namespace {

Tensor view_of(const Tensor& x, const ViewLayout& view) {
  return strided_view(x, view.spec, view.strides, view.byte_offset);
}

Tensor slice_view(const Tensor& x, std::int64_t axis, Bound start, Bound stop, std::int64_t step) {
  ViewLayout view(x);
  view.slice(normalize_axis(axis, view.strides.size()), {start, stop, step});
  return view_of(x, view);
}

Tensor select_view(const Tensor& x, std::int64_t axis, std::int64_t index) {
  ViewLayout view(x);
  view.select(normalize_axis(axis, view.strides.size()), index);
  return view_of(x, view);
}

Tensor permuted_view(const Tensor& x, const Shape& axes) {
  ViewLayout view(x);
  const std::size_t rank = view.strides.size();
  if (axes.size() != rank) {
    fail(ErrorCode::shape, "{} does not name each axis of the shape {}", axes, x.shape());
  }
  std::ignore = normalize_axes(axes, rank);
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t axis = normalize_axis(axes[i], rank);
    view.spec.shape[i] = x.raw()->shape[axis];
    view.strides[i] = x.raw()->strides[axis];
  }
  return view_of(x, view);
}

Tensor flipped_view(const Tensor& x, const Axes& axis) {
  ViewLayout view(x);
  const auto flipped = normalize_axes(axis, view.strides.size());
  for (std::size_t i = 0; i < view.strides.size(); ++i) {
    if (!flipped[i] || view.spec.shape[i] < 2) continue;
    view.start_at(i, view.spec.shape[i] - 1);
    view.strides[i] = -view.strides[i];
  }
  return view_of(x, view);
}

/// The real (0) or imaginary (1) parts of a complex tensor.
Tensor part_view(const Tensor& x, std::int64_t part) {
  ViewLayout view(x);
  view.spec.dtype = real_dtype(x.dtype());
  view.byte_offset = part * static_cast<std::int64_t>(size_of(view.spec.dtype));
  for (std::int64_t& stride : view.strides) stride *= 2;
  return view_of(x, view);
}

Tensor reinterpreted_view(const Tensor& x, DType dtype) {
  ViewLayout view(x);
  view.spec.dtype = dtype;
  const auto from = static_cast<std::int64_t>(size_of(x.dtype()));
  const auto to = static_cast<std::int64_t>(size_of(dtype));
  if (from == to) return view_of(x, view);
  const std::size_t rank = view.strides.size();
  bool fits = rank > 0;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    std::int64_t& size = view.spec.shape[axis];
    std::int64_t& stride = view.strides[axis];
    const bool steps = size > 1 && x.size() != 0;
    if (axis + 1 < rank) {
      fits = fits && (!steps || stride * from % to == 0);
      stride = stride * from / to;
    } else {
      fits = fits && (!steps || stride == 1) && size * from % to == 0;
      size = size * from / to;
      stride = 1;
    }
  }
  if (!fits) {
    fail(ErrorCode::shape,
         "cannot view {} {} with the strides {} as {}: it needs a last axis without gaps, and rows "
         "of whole {}-byte elements",
         x.dtype(), x.shape(), x.strides(), dtype, to);
  }
  return view_of(x, view);
}

/// `shape` with its -1, if it has one, worked out.
Shape resolve_shape(const Tensor& x, const Shape& shape) {
  Shape result = shape;
  std::int64_t* unknown = std::ranges::find(result, -1);
  if (unknown != result.end()) *unknown = 1;
  if (std::ranges::any_of(result, [](std::int64_t size) { return size < 0; })) {
    fail(ErrorCode::shape, "the shape {} may have one -1, and no other negative size", shape);
  }
  const std::int64_t known = core::checked_count(core::extents(result), 1);
  if (unknown == result.end() ? known != x.size() : known == 0 || x.size() % known != 0) {
    fail(ErrorCode::shape, "cannot reshape {}, which has {} elements, to {}", x.shape(), x.size(),
         shape);
  }
  if (unknown != result.end()) *unknown = x.size() / known;
  return result;
}

/// The strides that walk x's elements in row-major order with another shape, if there are any.
std::optional<Strides> strides_for(const TenonTensor& x, const Shape& shape) {
  // From the last axis back, x's axes are gathered into a run with one stride, and the new axes
  // are cut from that run.
  Strides strides = shape;
  int next = x.rank;
  std::int64_t run_size = 1;
  std::int64_t run_stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (run_size % shape[axis] != 0) {
      if (x.shape[--next] == 1) continue;
      if (run_size == 1) run_stride = x.strides[next];
      if (x.strides[next] != run_stride * run_size) return {};
      run_size *= x.shape[next];
    }
    strides[axis] = run_stride;
    run_size /= shape[axis];
    if (run_size > 1) run_stride *= shape[axis];
  }
  return strides;
}

Tensor reshaped(const Tensor& x, const Shape& wanted, std::optional<bool> copy) {
  const TensorSpec spec{resolve_shape(x, wanted), x.dtype()};
  if (copy != true && !x.is_contiguous()) {
    if (const auto strides = strides_for(*x.raw(), spec.shape))
      return strided_view(x, spec, *strides);
    if (copy == false) {
      fail(ErrorCode::shape, "cannot view {} with the strides {} as {} without a copy", x.shape(),
           x.strides(), spec.shape);
    }
  }
  return strided_view(copy != true && x.is_contiguous() ? x : clone(x), spec,
                      core::row_major_strides(core::extents(spec.shape)));
}

/// Zeros of the shape, but for `grad` in one slice.
Tensor unslice(const Tensor& grad, const Shape& shape, std::int64_t axis, const Slice& part) {
  return slice_update(broadcast_to(zeros_beside(grad, {}), shape), grad, axis, part);
}

Shape after_batch(const Tensor& x, const Shape& member) {
  Shape shape{x.size(0)};
  for (const std::int64_t size : member) shape.push_back(size);
  return shape;
}

Tensor batch_reshape(const Tensor& x, const Shape& shape, std::optional<bool> /*copy*/) {
  return reshape(x, after_batch(x, shape));
}

Tensor batch_permutation(const Tensor& x, const Shape& axes) {
  Shape order{0};
  for (const std::int64_t axis : axes) order.push_back(axis >= 0 ? axis + 1 : axis);
  return permute_dims(x, order);
}

Tensor batch_broadcast(const Context& context, const Tensor& x, const Shape& shape) {
  BatchCall call(context);
  call.spread(std::ssize(shape));
  return broadcast_to(call.inputs.front(), after_batch(x, shape));
}

}  // namespace

void register_views(Registry& registry) {
  slice_attributes(registry.op("slice", "Part of one axis, as Python's start:stop:step."))
      .input("x")
      .view()
      .define(slice_view)
      .gradient([](const Tensor& grad, const TensorSpec& x, std::int64_t axis, Bound start,
                   Bound stop,
                   std::int64_t step) { return unslice(grad, x.shape, axis, {start, stop, step}); })
      .tangent(linear_tangents)
      .batch(batch_along_axis)
      .sample({.shapes = {{3, 6}}, .attributes = {{"axis", 1}, {"start", -2}, {"step", -2}}});

  registry.op("select", "One index of an axis, which is dropped.")
      .input("x")
      .attribute("axis", 0)
      .attribute<std::int64_t>("index")
      .view()
      .define(select_view)
      .gradient([](const Tensor& grad, const TensorSpec& x, std::int64_t axis, std::int64_t index) {
        Shape kept = x.shape;
        kept[normalize_axis(axis, kept.size())] = 1;
        return unslice(reshape(grad, kept), x.shape, axis,
                       {index, index == -1 ? Bound() : index + 1});
      })
      .tangent(linear_tangents)
      .batch(batch_along_axis)
      .sample({.shapes = {{3, 4}}, .attributes = {{"axis", 1}, {"index", -1}}});

  registry.op("reshape", "The same elements, in row-major order, in another shape.")
      .input("x")
      .attribute<Shape>("shape")
      .attribute<std::optional<bool>>("copy")
      .view()
      .define(reshaped)
      .gradient([](const Tensor& grad, const TensorSpec& x) { return reshape(grad, x.shape); })
      .tangent(
          [](const Tensor& tangent, Unused, const Shape& shape) { return reshape(tangent, shape); })
      .batch(batch_reshape)
      .sample({.shapes = {{3, 4}}, .attributes = {{"shape", {2, -1, 3}}}});

  registry.op("contiguous", "x if it is row-major without gaps, or else a copy that is.")
      .input("x")
      .view()
      .define([](const Tensor& x) { return x.is_contiguous() ? x : clone(x); })
      .gradient(pass_on)
      .tangent(linear_tangents)
      .batch(batch_leading)
      .sample({.shapes = {{3, 4}}});

  registry.op("permute_dims", "The axes in another order.")
      .input("x")
      .attribute<Shape>("axes")
      .view()
      .define(permuted_view)
      .gradient([](const Tensor& grad, const Shape& axes) {
        Shape inverse = axes;
        for (std::size_t i = 0; i < axes.size(); ++i) {
          inverse[normalize_axis(axes[i], axes.size())] = static_cast<std::int64_t>(i);
        }
        return permute_dims(grad, inverse);
      })
      .tangent(linear_tangents)
      .batch(batch_permutation)
      .sample({.shapes = {{2, 3, 4}}, .attributes = {{"axes", {2, 0, 1}}}});

  registry.op("broadcast_to", "Repeats along new leading axes and along those of size 1.")
      .input("x")
      .attribute<Shape>("shape")
      .view(TENON_OP_BROADCAST)
      .define([](const Tensor& x, const Shape& shape) {
        return strided_view(x, {shape, x.dtype()},
                            core::broadcast_strides(*x.raw(), core::extents(shape)));
      })
      .gradient(pass_on)
      .tangent(linear_tangents)
      .batch(batch_broadcast)
      .sample({.shapes = {{3, 1}}, .attributes = {{"shape", {2, 3, 4}}}});

  registry.op("flip", "Reverses the order along some axes.")
      .input("x")
      .attribute<Axes>("axis")
      .view()
      .define(flipped_view)
      .gradient([](const Tensor& grad, const Axes& axis) { return flip(grad, axis); })
      .tangent(linear_tangents)
      .batch(batch_along_axes)
      .sample({.shapes = {{3, 4}}, .attributes = {{"axis", 1}}});

  registry.op("real", "The real parts.")
      .input("x")
      .view()
      .define([](const Tensor& x) { return is_complex(x.dtype()) ? part_view(x, 0) : x; })
      .gradient(pass_on)
      .batch(batch_leading)
      .sample({.shapes = {{3, 4}}});

  registry.op("imag", "The imaginary parts.")
      .input("x")
      .dtypes(dtypes::complex)
      .view()
      .define([](const Tensor& x) { return part_view(x, 1); })
      .gradient([](const Tensor& grad, const TensorSpec& x) {
        // Multiplying by i would turn an infinite gradient's real part into NaN.
        const Tensor pairs =
            unslice(reshape(grad, {grad.size(), 1}), {grad.size(), 2}, 1, {.start = 1});
        return reshape(reinterpret(pairs, x.dtype), x.shape);
      })
      .batch(batch_leading)
      .sample({.shapes = {{3, 4}}});

  registry.op("reinterpret", "The same bytes as another dtype.")
      .input("x")
      .attribute<DType>("dtype")
      .view()
      .define(reinterpreted_view)
      .gradient([](const Tensor& grad, const TensorSpec& x) {
        if (real_dtype(grad.dtype()) != real_dtype(x.dtype)) {
          fail(ErrorCode::gradient, "{} as {} has no gradient; detach it first", x.dtype,
               grad.dtype());
        }
        return reinterpret(clone(grad), x.dtype);
      })
      .batch([](const Tensor& x, DType dtype) { return reinterpret(contiguous(x), dtype); })
      .sample({.shapes = {{3, 4}}, .attributes = {{"dtype", DType::uint8}}})
      .sample({.shapes = {{2, 16}}, .attributes = {{"dtype", DType::complex128}}});
}

}  // namespace tenon::ops
