// Operators that ask for shapes, change them, and cut, join or pad tensors.
#include <algorithm>

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

Tensor host_integers(const Call& c, const Shape& values) {
  return freeze(c.runtime().asarray(values, DType::int64, Cpu{}));
}

Tensor shape_of(const Call& c) {
  const Shape shape = c.unmoved(0).shape();
  const auto rank = std::ssize(shape);
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return host_integers(c,
                       part_of(shape, bound(c.integer("start", 0)), bound(c.integer("end", rank))));
}

Tensor new_shape(const Call& c) {
  const Tensor& x = c.unmoved(0);
  Shape shape = c.read_integers(1);
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !c.flag("allowzero")) shape[axis] = x.size(axis);
  }
  const Tensor result = reshaped(x, shape);
  return result.shape() == x.shape() ? x : result;
}

Tensor flattened(const Call& c) {
  const Shape shape = c.unmoved(0).shape();
  const std::int64_t axis =
      c.integer("axis", 1) == std::ssize(shape) ? std::ssize(shape) : c.axis(1);
  return reshaped(c.unmoved(0),
                  {product_of(part_of(shape, 0, axis)), product_of(part_of(shape, axis))});
}

Tensor squeezed(const Call& c) {
  const Tensor& x = c.unmoved(0);
  if (const auto axes = c.list("axes", 1); axes && !axes->empty()) return squeeze(x, *axes);
  Integers shape = x.shape();
  std::erase(shape, 1);
  return reshaped(x, shape);
}

Tensor unsqueezed(const Call& c) {
  const auto axes = c.list("axes", 1);
  if (!axes) fail("it has no axes");
  return expand_dims(c.unmoved(0), *axes);
}

Tensor transposed(const Call& c) {
  const Tensor& x = c.unmoved(0);
  if (const AttributeMessage* order = c.find("perm")) return permute_dims(x, order->integers);
  Shape axes = range_of(0, x.ndim());
  std::ranges::reverse(axes);
  return permute_dims(x, axes);
}

Tensor expanded(const Call& c) {
  const Tensor& x = c.unmoved(0);
  const Shape shape = broadcast_shapes(x.shape(), c.read_integers(1));
  return shape == x.shape() ? x : broadcast_to(x, shape);
}

Tensor sliced(const Call& c) {
  const Shape starts = c.list("starts", 1).value_or(Integers());
  const Shape ends = c.list("ends", 2).value_or(Integers());
  const Shape axes = c.list("axes", 3).value_or(range_of(0, std::ssize(starts)));
  const Shape steps = c.list("steps", 4).value_or(repeated(1, std::ssize(starts)));
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "its starts, ends, axes and steps must be equally many");
  Tensor x = c.unmoved(0);
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const std::int64_t size = x.size(axes[i]);
    const auto near = [&](std::int64_t bound) { return std::clamp(bound, -size - 1, size + 1); };
    // Going backwards from before the first element, ONNX still takes that.
    const Tensor part =
        slice(x, axes[i], {std::max(near(starts[i]), -size), near(ends[i]), near(steps[i])});
    if (steps[i] != 1 || part.size(axes[i]) != size) x = part;
  }
  return x;
}

Items parts(const Call& c) {
  const Tensor& x = c.unmoved(0);
  const std::int64_t axis = c.axis(0);
  Integers sizes = c.list("split", 1).value_or(Integers());
  const auto count = static_cast<std::int64_t>(c.output_count());
  for (std::int64_t rest = x.size(axis); std::ssize(sizes) < count; rest -= sizes.back()) {
    sizes.push_back(std::min(rest, (x.size(axis) + count - 1) / count));
  }
  const std::vector<Tensor> results = split(x, sizes, axis);
  return {results.begin(), results.end()};
}

/// A negative width cuts.
Tensor padded(Tensor x, const Shape& axes, const Integers& widths, const PadOptions& options) {
  require(widths.size() == 2 * axes.size(), "it needs two pads for each axis");
  std::vector<Padding> paddings(x.shape().size(), {0});
  constexpr std::int64_t farthest = std::int64_t{1} << 60;
  bool grows = false;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t axis = axis_of(axes[i], x.ndim());
    const auto [before, after] = std::pair(widths[i], widths[axes.size() + i]);
    const std::int64_t size = x.size(axis);
    const std::int64_t length = checked_size(size + std::clamp(before, -farthest, farthest) +
                                             std::clamp(after, -farthest, farthest));
    if (before < 0 || after < 0) {
      x = slice(x, axis,
                {-std::clamp<std::int64_t>(before, -size, 0),
                 size + std::clamp<std::int64_t>(after, -size, 0)});
    }
    const std::int64_t more = length - x.size(axis);
    const std::int64_t first = std::clamp<std::int64_t>(before, 0, more);
    paddings[axis] = {first, more - first};
    grows = grows || more > 0;
  }
  return grows ? pad(x, paddings, options) : x;
}

Tensor any_pad(const Call& c) {
  const Tensor& x = c.unmoved(0);
  PadOptions options{.mode = std::string(c.text("mode", "constant"))};
  if (c.has(2) && c.unmoved(2).size() != 0) {
    options.constant_values =
        dtypes::floating.contains(x.dtype()) ? Scalar(c.read_real(2)) : Scalar(c.read_integer(2));
    if (x.dtype() == DType::bool_) options.constant_values = c.read_integer(2) != 0;
  } else if (c.find("value") != nullptr) {
    options.constant_values = c.real("value");
  } else if (x.dtype() == DType::bool_) {
    options.constant_values = false;
  }
  const Shape axes = c.has(3) ? Shape(c.read_integers(3)) : range_of(0, x.ndim());
  return padded(x, axes, c.list("pads", 1).value_or(Integers()), options);
}

Tensor centered(const Call& c) {
  const Tensor& x = c.unmoved(0);
  const Shape axes =
      c.find("axes") != nullptr ? Shape(c.find("axes")->integers) : range_of(0, x.ndim());
  const Shape sizes = c.read_integers(1);
  Integers widths(2 * axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t more = checked_size(sizes[i]) - x.size(axes[i]);
    widths[i] = more / 2;
    widths[axes.size() + i] = more - widths[i];
  }
  return padded(x, axes, widths, {});
}

Tensor depth_to_space(const Call& c) {
  const Tensor& x = c.unmoved(0);
  require(x.ndim() == 4, "it needs (N, C, H, W)");
  const std::int64_t block = c.count("blocksize");
  const std::int64_t channels = x.size(1) / block / block;
  const Tensor blocks =
      c.choice("mode", {"DCR", "CRD"}) == 0
          ? permute_dims(reshape(x, {x.size(0), block, block, channels, x.size(2), x.size(3)}),
                         {0, 3, 4, 1, 5, 2})
          : permute_dims(reshape(x, {x.size(0), channels, block, block, x.size(2), x.size(3)}),
                         {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.size(0), channels, x.size(2) * block, x.size(3) * block});
}

Tensor space_to_depth(const Call& c) {
  const Tensor& x = c.unmoved(0);
  require(x.ndim() == 4, "it needs (N, C, H, W)");
  const std::int64_t block = c.count("blocksize");
  const Tensor blocks =
      reshape(x, {x.size(0), x.size(1), x.size(2) / block, block, x.size(3) / block, block});
  const Shape order =
      c.choice("mode", {"DCR", "CRD"}) == 0 ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4};
  return reshape(permute_dims(blocks, order),
                 {x.size(0), x.size(1) * block * block, blocks.size(2), blocks.size(4)});
}

}  // namespace

void add_shapes(Table& table) {
  table.add("CenterCropPad", centered);
  table.add("Concat", [](const Call& c) {
    return c.input_count() == 1 ? c[0] : concat(c.all(), c.axis({}));
  });
  table.add("DepthToSpace", depth_to_space);
  table.add("Expand", expanded);
  table.add("Flatten", flattened);
  table.add("Identity", [](const Call& c) { return Items{c.item(0)}; });
  table.add("Pad", any_pad, {.settings = {2}});
  table.add("Reshape", new_shape);
  table.add("Shape", shape_of);
  table.add("Size", [](const Call& c) { return host_integers(c, c.unmoved(0).size())[0]; });
  table.add("Slice", sliced);
  table.add("SpaceToDepth", space_to_depth);
  table.add("Split", parts);
  table.add("Squeeze", squeezed);
  table.add("Tile", [](const Call& c) { return tile(c.unmoved(0), c.read_integers(1)); });
  table.add("Transpose", transposed);
  table.add("Unsqueeze", unsqueezed);
}

}  // namespace tenon::onnx
