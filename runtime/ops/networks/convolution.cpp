// The records of the convolutions. All are views around one general op, whose gradients are calls
// of itself.
#include <array>
#include <numeric>

#include "ops/networks/networks.hpp"
#include "ops/networks/windows.hpp"
#include "ops/numbers.hpp"

namespace tenon::ops {
namespace {

/// The taps are those of the weight.
Tensor convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                   const Windows& windows) {
  using detail::box;
  return detail::invoke<"convolution">({box(x), box(weight), box(bias)},
                                       {{"count", box(windows.count)},
                                        {"stride", box(windows.stride)},
                                        {"padding", box(windows.padding)},
                                        {"dilation", box(windows.dilation)}});
}

TensorSpec convolution_spec(const TensorSpec& x, const TensorSpec& weight, const Tensor& bias,
                            const Shape& count, const Shape& stride, const Shape& padding,
                            const Shape& dilation) {
  const std::size_t rank = count.size();
  if (x.shape.size() != rank + 3 || weight.shape.size() != rank + 3 ||
      part_of(x.shape, rank + 1, 2) != part_of(weight.shape, rank, 2)) {
    fail(ErrorCode::shape,
         "x is {} and the weight {}, but they must be (N, ..., G, C) and (..., G, C, O), with the "
         "{} spatial axes of the count",
         x.shape, weight.shape, rank);
  }
  Windows{part_of(weight.shape, 0, rank), count, stride, padding, dilation}.check();
  const Shape channels{weight.shape[rank], weight.shape[-1]};
  if (bias.defined() && bias.shape() != channels) {
    fail(ErrorCode::shape, "the bias is {}, but must be {}", bias.shape(), channels);
  }
  return {joined({x.shape[0], count, channels}),
          result_type(x.dtype, weight.dtype, bias.defined() ? bias.dtype() : x.dtype)};
}

/// One matrix product for each group, whose rows are the windows.
Tensor define_convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
                          const Shape& count, const Shape& stride, const Shape& padding,
                          const Shape& dilation) {
  const std::size_t rank = count.size();
  const Windows windows{part_of(weight.shape(), 0, rank), count, stride, padding, dilation};
  const Shape extent = part_of(x.shape(), 1, rank);
  const std::int64_t batch = x.size(0);
  const std::int64_t groups = x.size(-2);
  const std::int64_t outputs = weight.size(-1);
  const std::int64_t depth = product_of(joined({windows.taps, x.size(-1)}));

  Tensor rows = reshape(moveaxis(x, -2, 0), {groups, batch, product_of(extent), x.size(-1)});
  const auto is_all = [](const Shape& list, std::int64_t value) {
    return std::ranges::count(list, value) == std::ssize(list);
  };
  if (!(is_all(windows.taps, 1) && is_all(stride, 1) && is_all(padding, 0) && count == extent)) {
    rows = take(with_outside(rows, 2, 0), windows.positions(extent, x), 2);
  }
  const Tensor y = matmul(reshape(rows, {groups, product_of(joined({batch, count})), depth}),
                          reshape(moveaxis(weight, -3, 0), {groups, depth, outputs}),
                          {.addend = bias.defined() ? expand_dims(bias, 1) : bias});
  return moveaxis(reshape(y, joined({groups, batch, count, outputs})), 0, -2);
}

/// The gradient of x, given the weight with its channels exchanged. It settles one `axis`, and
/// recurses for the next. Positions that are a stride apart meet the same taps, so each such phase
/// is a convolution with only those, and no work is spent on zeros between the windows.
Tensor spread(const Tensor& grad, const Tensor& weight, const Windows& forward, Windows backward,
              std::size_t axis) {
  if (axis == forward.rank()) return convolution(grad, weight, {}, backward);
  const auto along = static_cast<std::int64_t>(axis);
  const std::int64_t extent = backward.count[axis];
  const std::int64_t stride = forward.stride[axis];
  const std::int64_t common = std::gcd(stride, forward.dilation[axis]);
  const std::int64_t period = stride / common;
  backward.count[axis] = ((extent - 1) / stride) + 1;
  backward.stride[axis] = 1;
  backward.dilation[axis] = forward.dilation[axis] / common;

  Shape shape = joined({grad.size(0), backward.count, weight.size(-3), weight.size(-1)});
  std::vector<Tensor> phases(static_cast<std::size_t>(std::min(stride, extent)),
                             broadcast_to(zeros_beside(grad, {}), shape));
  const std::int64_t taps = forward.taps[axis];
  for (std::int64_t last = std::max<std::int64_t>(taps - period, 0); last < taps; ++last) {
    const std::int64_t position = (last * forward.dilation[axis]) - forward.padding[axis];
    const std::int64_t phase = ((position % stride) + stride) % stride;
    if (phase >= extent) continue;
    backward.padding[axis] = (position - phase) / stride;
    phases[static_cast<std::size_t>(phase)] = spread(
        grad, slice(weight, along, {.start = last, .step = -period}), forward, backward, axis + 1);
  }
  if (phases.size() == 1) return phases.front();
  shape[axis + 1] *= std::ssize(phases);
  const Tensor woven = reshape(stack(phases, along + 2), shape);
  return shape[axis + 1] == extent ? woven : slice(woven, along + 1, {.stop = extent});
}

Tensor x_gradient(const Tensor& grad, const TensorSpec& x, const Tensor& weight, const Shape& count,
                  const Shape& stride, const Shape& padding, const Shape& dilation) {
  if (product_of(x.shape) == 0) return zeros_beside(grad, x.shape);
  const Windows forward{part_of(weight.shape(), 0, count.size()), count, stride, padding, dilation};
  Windows backward = forward;
  backward.count = part_of(x.shape, 1, count.size());
  return spread(grad, matrix_transpose(conjugate(weight)), forward, backward, 0);
}

/// The gradient is the kernel now: windows and taps change places, as do the batch and channels.
Tensor weight_gradient(const Tensor& grad, const Tensor& x, const TensorSpec& weight,
                       const Shape& count, const Shape& stride, const Shape& padding,
                       const Shape& dilation) {
  const Windows exchanged{.taps = count,
                          .count = part_of(weight.shape, 0, count.size()),
                          .stride = dilation,
                          .padding = padding,
                          .dilation = stride};
  const Tensor result =
      convolution(moveaxis(conjugate(x), {0, -1}, {-1, 0}), moveaxis(grad, 0, -2), {}, exchanged);
  return moveaxis(result, 0, -2);
}

/// `input` is x with its channels last.
void check_channels(const Tensor& x, const Tensor& input, const Tensor& weight, const Tensor& bias,
                    std::int64_t groups, bool is_transposed) {
  if (weight.ndim() != input.ndim()) {
    fail(ErrorCode::shape, "the weight is {}, but must be ({} / groups, {})", weight.shape(),
         is_transposed ? "C, O" : "O, C",
         std::array{"K", "KH, KW", "KD, KH, KW"}.at(input.shape().size() - 3));
  }
  if (groups < 1 || weight.size(0) % groups != 0) {
    fail(ErrorCode::invalid_argument,
         "groups is {}, but must be positive and divide the {} {} channels of the weight {}",
         groups, weight.size(0), is_transposed ? "input" : "output", weight.shape());
  }
  const std::int64_t inputs = is_transposed ? weight.size(0) / groups : weight.size(1);
  const std::int64_t outputs =
      is_transposed ? product_of({weight.size(1), groups}) : weight.size(0);
  if (Wide{inputs} * groups != input.size(-1)) {
    fail(ErrorCode::shape, "x {} has {} channels, but the weight {} takes {} in each of {} groups",
         x.shape(), input.size(-1), weight.shape(), inputs, groups);
  }
  if (bias.defined() && bias.shape() != Shape{outputs}) {
    fail(ErrorCode::shape, "the bias is {}, but the weight {} has {} output channels", bias.shape(),
         weight.shape(), outputs);
  }
}

/// The windows of PyTorch's options, but for their count, and the padding after each axis.
std::pair<Windows, Shape> windows_for(const Tensor& weight, const Shape& stride,
                                      const Shape& padding, const Shape& dilation) {
  const std::size_t rank = weight.shape().size() - 2;
  Windows windows{.taps = per_axis("kernel size", part_of(weight.shape(), 2, rank), rank, 1),
                  .count = {},
                  .stride = per_axis("stride", stride, rank, 1),
                  .padding = {},
                  .dilation = per_axis("dilation", dilation, rank, 1)};
  const bool has_pairs = padding.size() == 2 * rank;
  const Shape ends = per_axis("padding", padding, has_pairs ? 2 * rank : rank, 0);
  Shape after;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    windows.padding.push_back(ends[has_pairs ? 2 * axis : axis]);
    after.push_back(ends[has_pairs ? (2 * axis) + 1 : axis]);
  }
  return {windows, after};
}

/// With its last axis cut into groups.
Tensor grouped(const Tensor& x, std::int64_t groups) {
  return reshape(
      x, joined({part_of(x.shape(), 0, x.shape().size() - 1), groups, x.size(-1) / groups}));
}

/// A weight (A, B, ...) as (..., G, B, A / G).
Tensor taps_first(const Tensor& weight, std::int64_t groups) {
  const Shape rest = part_of(weight.shape(), 1, weight.shape().size() - 1);
  return moveaxis(reshape(weight, joined({groups, weight.size(0) / groups, rest})), {0, 2, 1},
                  {-3, -2, -1});
}

Tensor ungrouped(const Tensor& y) {
  return reshape(y, joined({part_of(y.shape(), 0, y.shape().size() - 2), y.size(-2) * y.size(-1)}));
}

template <std::size_t rank>
Tensor define_conv(const Tensor& x, const Tensor& weight, const Tensor& bias, const Shape& stride,
                   const Shape& padding, const Shape& dilation, std::int64_t groups) {
  const Tensor input = channels_last(x, rank);
  check_channels(x, input, weight, bias, groups, false);
  auto [windows, after] = windows_for(weight, stride, padding, dilation);
  windows.fit(part_of(input.shape(), 1, rank), after);
  const Tensor y = convolution(grouped(input, groups), taps_first(weight, groups),
                               bias.defined() ? grouped(bias, groups) : bias, windows);
  return channels_first(ungrouped(y), x);
}

template <std::size_t rank>
Tensor define_transposed(const Tensor& x, const Tensor& weight, const Tensor& bias,
                         const Shape& stride, const Shape& padding, const Shape& dilation,
                         std::int64_t groups, const Shape& output_padding) {
  const Tensor input = channels_last(x, rank);
  check_channels(x, input, weight, bias, groups, true);
  auto [forward, after] = windows_for(weight, stride, padding, dilation);
  forward.count = part_of(input.shape(), 1, rank);
  forward.check();
  const Shape more = per_axis("output padding", output_padding, rank, 0);
  Windows backward = forward;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    backward.count[axis] = ((forward.count[axis] - 1) * forward.stride[axis]) +
                           ((forward.taps[axis] - 1) * forward.dilation[axis]) + 1 + more[axis] -
                           forward.padding[axis] - after[axis];
    if (backward.count[axis] < 1)
      fail(ErrorCode::shape, "the padding {} leaves nothing of the result", padding);
  }
  const Tensor y = ungrouped(spread(
      grouped(input, groups), matrix_transpose(taps_first(weight, groups)), forward, backward, 0));
  return channels_first(bias.defined() ? y + bias : y, x);
}

OpBuilder& operands(OpBuilder& op) {
  return op.input("x").input("weight").optional_input("bias").dtypes(dtypes::numeric);
}

OpBuilder& conv(Registry& registry, const char* name, const char* doc) {
  return operands(registry.op(name, doc))
      .attribute("stride", std::vector<std::int64_t>{1})
      .attribute("padding", std::vector<std::int64_t>{0})
      .attribute("dilation", std::vector<std::int64_t>{1})
      .attribute("groups", 1);
}

Attributes windows_of(const Shape& count, const Shape& stride, const Shape& padding,
                      const Shape& dilation) {
  return {{"count", count}, {"stride", stride}, {"padding", padding}, {"dilation", dilation}};
}

}  // namespace

void register_convolution(Registry& registry) {
  conv(registry, "conv1d", "Correlates x (N, C, L) with a weight (O, C / groups, K).")
      .define(define_conv<1>)
      .sample({.shapes = {{1, 2, 5}, {3, 2, 3}, {3}}, .attributes = {{"padding", {2, 0}}}})
      .sample({.shapes = {{2, 7}, {4, 1, 2}},
               .attributes = {{"stride", 2}, {"dilation", 2}, {"groups", 2}}});

  conv(registry, "conv2d", "Correlates x (N, C, H, W) with a weight (O, C / groups, KH, KW).")
      .define(define_conv<2>)
      .sample({.shapes = {{1, 2, 3, 4}, {2, 2, 1, 3}, {2}}, .attributes = {{"padding", {0, 1}}}})
      .sample({.shapes = {{2, 4, 5}, {2, 1, 3, 3}},
               .attributes = {{"stride", 2}, {"padding", 1}, {"groups", 2}}})
      .sample({.shapes = {{2, 3, 5, 4}, {3, 1, 2, 3}, {3}},
               .attributes = {{"stride", {1, 2}},
                              {"padding", {0, 1, 2, 0}},
                              {"dilation", {2, 1}},
                              {"groups", 3}}});

  conv(registry, "conv3d",
       "Correlates x (N, C, D, H, W) with a weight (O, C / groups, KD, KH, KW).")
      .define(define_conv<3>)
      .sample({.shapes = {{1, 2, 3, 2, 3}, {2, 2, 2, 1, 2}, {2}},
               .attributes = {{"padding", {0, 1, 0}}}});

  const auto transposed = [&](const char* name) -> OpBuilder& {
    return conv(registry, name,
                "The adjoint of a convolution with a weight (C, O / groups, ...), plus a bias.")
        .attribute("output_padding", std::vector<std::int64_t>{0});
  };
  transposed("conv_transpose1d")
      .define(define_transposed<1>)
      .sample(
          {.shapes = {{1, 2, 5}, {2, 3, 4}, {3}}, .attributes = {{"stride", 2}, {"padding", 1}}});
  transposed("conv_transpose2d")
      .define(define_transposed<2>)
      .sample({.shapes = {{2, 1, 3}, {2, 1, 1, 1}}})
      .sample({.shapes = {{2, 4, 5}, {2, 1, 3, 1}},
               .attributes = {{"stride", {3, 2}}, {"output_padding", 1}, {"groups", 2}}});
  transposed("conv_transpose3d")
      .define(define_transposed<3>)
      .sample({.shapes = {{1, 1, 2, 2, 2}, {1, 2, 2, 1, 2}}, .attributes = {{"dilation", 2}}});

  window_attributes(
      operands(registry.op(
          "convolution", "Correlates x (N, ..., G, C) with a weight (..., G, C, O) in G groups.")))
      .shape(convolution_spec)
      .define(define_convolution)
      .gradient("x", x_gradient)
      .gradient("weight", weight_gradient)
      .gradient("bias", pass_on)
      .tangent(product_tangent)
      .batch([](const Context& context) { return batch_as_samples(context, 1); })
      .sample({.shapes = {{2, 5, 1, 3}, {2, 1, 3, 4}, {1, 4}},
               .attributes = windows_of({3}, {2}, {-1}, {1})})
      .sample({.shapes = {{1, 4, 5, 2, 1}, {3, 3, 2, 1, 1}},
               .attributes = windows_of({4, 2}, {1, 3}, {1, 2}, {1, 2})});
}

}  // namespace tenon::ops
