// The records of max and average pooling: views around one general op, and its adjoint.
#include <limits>

#include "ops/elements.hpp"
#include "ops/networks/networks.hpp"
#include "ops/networks/windows.hpp"

namespace tenon::ops {
namespace {

template <detail::Name name>
Tensor invoke_on_windows(detail::List<TenonValue> inputs, const char* reduction,
                         const Windows& windows) {
  using detail::box;
  return detail::invoke<name>(inputs, {{"reduction", box(reduction)},
                                       {"kernel_size", box(windows.taps)},
                                       {"count", box(windows.count)},
                                       {"stride", box(windows.stride)},
                                       {"padding", box(windows.padding)},
                                       {"dilation", box(windows.dilation)}});
}

Tensor pool(const Tensor& x, const char* reduction, const Windows& windows) {
  return invoke_on_windows<"pool">({detail::box(x)}, reduction, windows);
}

bool is_max(const char* reduction) {
  return choice_of("reduction", reduction, {"max", "sum"}) == 0;
}

TensorSpec pool_spec(const TensorSpec& x, const char* reduction, const Shape& taps,
                     const Shape& count, const Shape& stride, const Shape& padding,
                     const Shape& dilation) {
  if (x.shape.size() != taps.size() + 2) {
    fail(ErrorCode::shape,
         "x is {}, but must be (N, ..., C) with the spatial axes of the kernel {}", x.shape, taps);
  }
  const Windows windows{taps, count, stride, padding, dilation};
  windows.check();
  const Shape extent = part_of(x.shape, 1, taps.size());
  if (is_max(reduction) && !windows.all_meet(extent)) {
    fail(ErrorCode::shape,
         "with the dilation {} and the padding {}, a window on the spatial sizes {} holds only "
         "padding, which has no maximum",
         dilation, padding, extent);
  }
  return {joined({x.shape[0], count, x.shape[-1]}), x.dtype};
}

TensorSpec unpool_spec(const TensorSpec& y, const TensorSpec& x, const char* reduction,
                       const Shape& taps, const Shape& count, const Shape& stride,
                       const Shape& padding, const Shape& dilation) {
  const Shape pooled = pool_spec(x, reduction, taps, count, stride, padding, dilation).shape;
  if (y.shape != pooled) {
    fail(ErrorCode::shape, "y is {}, but pooling x {} gives {}", y.shape, x.shape, pooled);
  }
  return {x.shape, y.dtype};
}

Shape extent_of(const Tensor& x) { return part_of(x.shape(), 1, x.shape().size() - 2); }

/// `x` with one spatial axis.
Tensor flattened(const Tensor& x) {
  return reshape(x, {x.size(0), product_of(extent_of(x)), x.size(-1)});
}

/// The elements (N, windows, taps, C) at `positions`. Those outside change no maximum, or no sum.
Tensor gathered(const Tensor& x, const Tensor& positions, bool for_max) {
  Scalar fill = 0;
  if (for_max) {
    fill = is_floating(x.dtype()) ? Scalar(-std::numeric_limits<double>::infinity())
                                  : Scalar(iinfo(x.dtype()).min);
  }
  return take(with_outside(flattened(x), 1, fill), positions, 1);
}

Tensor define_pool(const Tensor& x, const char* reduction, const Shape& taps, const Shape& count,
                   const Shape& stride, const Shape& padding, const Shape& dilation) {
  const Windows windows{taps, count, stride, padding, dilation};
  const Tensor elements = gathered(x, windows.positions(extent_of(x), x), is_max(reduction));
  return reshape(is_max(reduction) ? max(elements, 2) : sum(elements, 2, {.dtype = x.dtype()}),
                 joined({x.size(0), count, x.size(-1)}));
}

/// The position (N, windows, C) of each window's first largest element, or of its last NaN.
Tensor winners(const Tensor& x, const Tensor& positions, std::int64_t outside) {
  const Tensor elements = gathered(x, positions, true);
  const Tensor places = expand_dims(positions, -1);
  const Tensor first =
      min(where(elements == max(elements, 2, {.keepdims = true}), places, outside), 2);
  const Tensor last_nan = max(where(isnan(elements), places, -1), 2);
  return where(last_nan < 0, first, last_nan);
}

Tensor define_unpool(const Tensor& y, const Tensor& x, const char* reduction, const Shape& taps,
                     const Shape& count, const Shape& stride, const Shape& padding,
                     const Shape& dilation) {
  const std::int64_t outside = product_of(extent_of(x));
  Tensor places = Windows{taps, count, stride, padding, dilation}.positions(extent_of(x), x);
  Tensor terms = flattened(y);
  if (is_max(reduction)) {
    places = winners(x.detach(), places, outside);
  } else {
    const Shape each_tap = joined({x.size(0), places.shape(), x.size(-1)});
    terms = flattened(broadcast_to(expand_dims(terms, 2), each_tap));
    places = reshape(places, {1, places.size(), 1});
  }
  const Tensor zeros = broadcast_to(zeros_beside(y, {}), {x.size(0), outside + 1, x.size(-1)});
  return reshape(slice(scatter(zeros, places, terms, 1, {.add = true}), 1, {.stop = outside}),
                 x.shape());
}

Tensor pool_gradient(const Tensor& grad, const Tensor& x, const char* reduction, const Shape& taps,
                     const Shape& count, const Shape& stride, const Shape& padding,
                     const Shape& dilation) {
  return invoke_on_windows<"unpool">({detail::box(grad), detail::box(x.detach())}, reduction,
                                     {taps, count, stride, padding, dilation});
}

/// The windows that PyTorch's options give on `x` (N, ..., C).
Windows windows_on(const Tensor& x, const Shape& kernel_size, const std::optional<Shape>& stride,
                   const Shape& padding, const Shape& dilation, bool ceil_mode) {
  const Shape extent = extent_of(x);
  const std::size_t rank = extent.size();
  Windows windows{.taps = per_axis("kernel size", kernel_size, rank, 1),
                  .count = {},
                  .stride = per_axis("stride", stride.value_or(kernel_size), rank, 1),
                  .padding = per_axis("padding", padding, rank, 0),
                  .dilation = per_axis("dilation", dilation, rank, 1)};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (extent[axis] == 0) fail(ErrorCode::shape, "cannot pool the empty sizes {}", extent);
    if (windows.padding[axis] > windows.taps[axis] / 2) {
      fail(ErrorCode::invalid_argument,
           "the padding {} is more than half the kernel size {}; use pad for more", padding,
           kernel_size);
    }
  }
  windows.fit(extent, windows.padding, ceil_mode);
  return windows;
}

template <std::size_t rank>
Tensor define_max_pool(const Tensor& x, const Shape& kernel_size,
                       const std::optional<Shape>& stride, const Shape& padding,
                       const Shape& dilation, bool ceil_mode) {
  const Tensor input = channels_last(x, rank);
  return channels_first(
      pool(input, "max", windows_on(input, kernel_size, stride, padding, dilation, ceil_mode)), x);
}

/// `sums` of windows, each over the number of its taps that lie in `extent`, or in its padding too.
Tensor divided_by_counts(const Tensor& sums, Windows windows, Shape extent, bool includes_padding) {
  bool are_whole = true;
  for (std::size_t axis = 0; axis < windows.rank(); ++axis) {
    if (includes_padding) extent[axis] += 2 * std::exchange(windows.padding[axis], 0);
    const std::int64_t end =
        ((windows.count[axis] - 1) * windows.stride[axis]) + windows.taps[axis];
    are_whole = are_whole && windows.padding[axis] == 0 && end <= extent[axis];
  }
  if (are_whole) return sums / product_of(windows.taps);
  const Tensor one = sums.runtime().ones({}, sums.dtype(), sums.device());
  return sums / pool(broadcast_to(one, joined({1, extent, 1})), "sum", windows);
}

template <std::size_t rank>
Tensor define_avg_pool(const Tensor& x, const Shape& kernel_size,
                       const std::optional<Shape>& stride, const Shape& padding, bool ceil_mode,
                       bool count_include_pad, std::optional<std::int64_t> divisor_override) {
  if (divisor_override == 0) fail(ErrorCode::invalid_argument, "divisor_override is 0");
  // A sum may overflow float16 where the mean does not.
  const DType wide = result_type(x.dtype(), DType::float32);
  const Tensor input = astype(channels_last(x, rank), wide, {.copy = false});
  const Windows windows = windows_on(input, kernel_size, stride, padding, 1, ceil_mode);
  const Tensor sums = pool(input, "sum", windows);
  const Tensor means = divisor_override
                           ? sums / *divisor_override
                           : divided_by_counts(sums, windows, extent_of(input), count_include_pad);
  return channels_first(astype(means, x.dtype(), {.copy = false}), x);
}

OpBuilder& pooling(Registry& registry, const char* name, const char* doc) {
  return registry.op(name, doc)
      .input("x")
      .attribute<Shape>("kernel_size")
      .attribute<std::optional<Shape>>("stride")
      .attribute("padding", std::vector<std::int64_t>{0});
}

template <std::size_t rank>
void register_pools(Registry& registry, const char* max_name, const char* avg_name,
                    const Shape& shape) {
  const Attributes ragged{{"kernel_size", 3}, {"stride", 2}, {"padding", 1}, {"ceil_mode", true}};
  pooling(registry, max_name, "The largest element of each window of x (N, C, ...).")
      .attribute("dilation", std::vector<std::int64_t>{1})
      .attribute("ceil_mode", false)
      .dtypes(real_dtypes)
      .define(define_max_pool<rank>)
      .sample({.shapes = {shape}, .attributes = {{"kernel_size", 2}}})
      .sample({.shapes = {shape}, .attributes = ragged});

  pooling(registry, avg_name, "The mean of each window of x (N, C, ...).")
      .attribute("ceil_mode", false)
      .attribute("count_include_pad", true)
      .attribute<std::optional<std::int64_t>>("divisor_override")
      .dtypes(dtypes::floating)
      .define(define_avg_pool<rank>)
      .sample({.shapes = {shape}, .attributes = {{"kernel_size", 2}}})
      .sample({.shapes = {shape}, .attributes = ragged});
}

/// Declares the attributes of `pool` and `unpool`, with a sample of each reduction.
OpBuilder& over_windows(OpBuilder& op, const std::vector<Shape>& shapes) {
  op.attribute<std::string>("reduction").attribute<Shape>("kernel_size").dtypes(real_dtypes);
  for (const char* reduction : {"max", "sum"}) {
    op.sample({.shapes = shapes,
               .attributes = {{"reduction", reduction},
                              {"kernel_size", {3, 2}},
                              {"count", {2, 2}},
                              {"stride", {2, 1}},
                              {"padding", {1, 0}},
                              {"dilation", {1, 3}}}});
  }
  return window_attributes(op);
}

}  // namespace

void register_pooling(Registry& registry) {
  register_pools<1>(registry, "max_pool1d", "avg_pool1d", {2, 3, 6});
  register_pools<2>(registry, "max_pool2d", "avg_pool2d", {1, 2, 4, 5});

  over_windows(registry.op("pool", "The \"max\" or \"sum\" of each window of x (N, ..., C)."),
               {{1, 4, 5, 3}})
      .input("x")
      .shape(pool_spec)
      .define(define_pool)
      .gradient(pool_gradient)
      .batch([](const Context& context) { return batch_as_samples(context, 1); });

  over_windows(registry.op("unpool", "Adds each of y to the places in x that pool takes it from."),
               {{1, 2, 2, 3}, {1, 4, 5, 3}})
      .input("y")
      .input("x", real_dtypes)
      .shape(unpool_spec)
      .define(define_unpool)
      .batch([](const Context& context) { return batch_as_samples(context, 2); });
}

}  // namespace tenon::ops
