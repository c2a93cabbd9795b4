// Convolutions.
#include "operators/convolution.hpp"

#include <array>

#include "operators/table.hpp"
#include "operators/windows.hpp"

namespace tenon::onnx {
namespace {

std::size_t by_rank(const Windows& windows) {
  if (windows.rank() > 3) fail("Tenon convolves at most 3 spatial axes", ErrorCode::unsupported);
  return windows.taps.size() - 1;
}

Tensor transposed_convolution(const Call& c) {
  const Tensor x = c[0];
  Windows windows(c, spatial_sizes(x), spatial_sizes(c[1]));
  const std::int64_t rank = windows.rank();
  const AutoPad mode = auto_pad_of(c);
  const bool is_same = mode == AutoPad::same_upper || mode == AutoPad::same_lower;
  const AttributeMessage* const given = c.find("output_shape");
  Shape more = c.sizes("output_padding", windows.taps.size(), 0);
  for (std::int64_t axis = 0; (is_same || given != nullptr) && axis < rank; ++axis) {
    const std::int64_t whole = ((windows.extent[axis] - 1) * windows.stride[axis]) +
                               checked_size(windows.span(axis)) + more[axis];
    const std::int64_t wanted = given != nullptr ? checked_size(Shape(given->integers)[axis - rank])
                                                 : windows.extent[axis] * windows.stride[axis];
    const std::int64_t cut = std::max<std::int64_t>(whole - wanted, 0);
    windows.before[axis] = mode == AutoPad::same_upper ? cut / 2 : cut - (cut / 2);
    windows.after[axis] = cut - windows.before[axis];
    more[axis] += std::max<std::int64_t>(wanted - whole, 0);
  }
  constexpr std::array functions{conv_transpose1d, conv_transpose2d, conv_transpose3d};
  return functions.at(by_rank(windows))(
      x, c[1], c.optional(2),
      {windows.stride, windows.pairs(), more, windows.dilation, c.count("group", 1)});
}

/// Each group of offsets samples its channels at its own points, and then it is one product.
Tensor deformable_convolution(const Call& c) {
  const Tensor x = c[0];
  const Tensor weight = c[1];
  const Windows windows(c, spatial_sizes(x), spatial_sizes(weight));
  const std::int64_t rank = windows.rank();
  const Shape count = windows.count();
  const std::int64_t offset_groups = c.count("offset_group", 1);
  const std::int64_t planes = product_of({x.size(0), offset_groups});
  const Tensor offsets = reshape(c[2], joined({planes, windows.taps, rank, count}));
  std::vector<Tensor> coordinates;
  for (std::int64_t axis = rank - 1; axis >= 0; --axis) {
    const Tensor place =
        widened(select(offsets, 1 + rank, axis)) +
        (along(c.arange(windows.taps[axis]) * windows.dilation[axis], axis, 2 * rank) +
         along(c.arange(count[axis]) * windows.stride[axis] - windows.before[axis], axis, rank));
    coordinates.push_back((place * 2 + 1) / windows.extent[axis] - 1);
  }
  const Tensor grid =
      reshape(stack(coordinates, -1), joined({planes, repeated(1, rank - 1), -1, rank}));
  Tensor samples = grid_sample(reshape(x, joined({planes, -1, windows.extent})), grid);
  if (c.has(4)) samples = samples * reshape(c[4], joined({planes, repeated(1, rank), -1}));
  const std::int64_t groups = c.count("group", 1);
  const Tensor y = reshape(matmul(reshape(weight, {groups, weight.size(0) / groups, -1}),
                                  reshape(samples, {x.size(0), groups, -1, product_of(count)})),
                           joined({x.size(0), weight.size(0), count}));
  return c.has(3) ? y + along(c[3], 1, y.ndim()) : y;
}

Items causal_convolution(const Call& c) {
  const Tensor x = c[0];
  require(x.ndim() == 3 && c[1].ndim() == 3, "it needs (N, C, L) and a weight (C, 1, K)");
  const std::int64_t dilation = c.count("dilation", 1);
  const std::int64_t history = checked_size(c[1].size(2) - 1) * dilation;
  const Tensor all =
      concat({c.has(3) ? c[3] : c.full({x.size(0), x.size(1), history}, 0, x.dtype()), x}, 2);
  const Tensor state = slice(all, 2, {.start = x.size(2)});
  if (x.size() == 0) return {x, state};
  const Tensor y =
      conv1d(widened(all), c[1], c.optional(2), {.dilation = dilation, .groups = x.size(1)});
  return {
      converted(c.choice("activation", {"none", "silu", "swish"}) == 0 ? y : silu(y), x.dtype()),
      state};
}

Tensor columns_to_image(const Call& c) {
  const Tensor x = c[0];
  require(x.ndim() == 3, "it needs (N, C * taps, windows)");
  const Windows windows(c, c.read_integers(1), c.read_integers(2));
  const Tensor places = reshape(windows.places(c), {1, 1, -1});
  const Shape planes{x.size(0), x.size(1) / product_of(windows.taps)};
  const std::int64_t area = product_of(windows.extent);
  const Tensor sums = scatter(c.full(joined({planes, area + 1}), 0, x.dtype()), places,
                              reshape(x, joined({planes, places.size()})), 2, {.add = true});
  return reshape(slice(sums, 2, {.stop = area}), joined({planes, windows.extent}));
}

}  // namespace

Tensor convolve(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Windows windows(call, spatial_sizes(x), spatial_sizes(weight));
  constexpr std::array functions{conv1d, conv2d, conv3d};
  return functions.at(by_rank(windows))(
      x, weight, bias, {windows.stride, windows.pairs(), windows.dilation, call.count("group", 1)});
}

void add_convolution(Table& table) {
  table.add("CausalConvWithState", causal_convolution);
  table.add("Col2Im", columns_to_image);
  table.add("Conv", [](const Call& c) { return convolve(c, c[0], c[1], c.optional(2)); });
  table.add("ConvTranspose", transposed_convolution);
  table.add("DeformConv", deformable_convolution);
}

}  // namespace tenon::onnx
