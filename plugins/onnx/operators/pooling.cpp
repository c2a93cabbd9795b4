// Pooling.
#include <algorithm>
#include <cmath>
#include <tenon/cast.hpp>

#include "operators/table.hpp"
#include "operators/windows.hpp"

namespace tenon::onnx {
namespace {

Windows pooling_windows(const Call& c) {
  const Shape extent = spatial_sizes(c.unmoved(0));
  return {c, extent, c.sizes("kernel_shape", extent.size(), 0)};
}

/// The "max" or "sum" of each window of x (N, C, ...).
Tensor pooled(const Tensor& x, const char* reduction, const Windows& windows, const Shape& count) {
  using detail::box;
  const Tensor y =
      detail::invoke<"pool">({box(moveaxis(x, 1, -1))}, {{"reduction", box(reduction)},
                                                         {"kernel_size", box(windows.taps)},
                                                         {"count", box(count)},
                                                         {"stride", box(windows.stride)},
                                                         {"padding", box(windows.before)},
                                                         {"dilation", box(windows.dilation)}});
  return moveaxis(y, -1, 1);
}

/// The place in all of x of each window's first largest element.
Tensor winning_places(const Call& c, const Windows& windows, const Tensor& y) {
  const Tensor x = c[0];
  const std::int64_t area = product_of(windows.extent);
  const Tensor places = windows.places(c);
  const Tensor elements =
      take(reshape(x, {x.size(0), x.size(1), area}), minimum(places, area - 1), 2);
  Tensor place = min(where((elements == expand_dims(y, 2)) | isnan(elements), places, area), 2);
  if (c.flag("storage_order")) {
    Shape backwards = windows.extent;
    std::ranges::reverse(backwards);
    Shape axes = range_of(0, windows.rank());
    std::ranges::reverse(axes);
    place = take(reshape(permute_dims(reshape(c.arange(area), backwards), axes), -1), place);
  }
  return place + reshape(c.arange(x.size(0) * x.size(1)) * area,
                         joined({x.size(0), x.size(1), repeated(1, windows.rank())}));
}

Items max_pool(const Call& c) {
  const Windows windows = pooling_windows(c);
  const Tensor y = pooled(c[0], "max", windows, windows.count());
  return {y, c.wants(1) ? winning_places(c, windows, y) : Tensor()};
}

Tensor average_pool(const Call& c) {
  Windows windows = pooling_windows(c);
  const Shape count = windows.count();
  const Tensor sums = pooled(widened(c[0]), "sum", windows, count);
  for (std::int64_t axis = 0; c.flag("count_include_pad") && axis < windows.rank(); ++axis) {
    windows.extent[axis] += std::exchange(windows.before[axis], 0) + windows.after[axis];
  }
  return converted(
      sums / pooled(c.full(joined({1, 1, windows.extent}), 1, sums.dtype()), "sum", windows, count),
      c[0].dtype());
}

Tensor norm_pool(const Call& c) {
  const Windows windows = pooling_windows(c);
  const auto p = static_cast<double>(c.count("p", 2));
  return converted(pow(pooled(pow(abs(widened(c[0])), p), "sum", windows, windows.count()), 1 / p),
                   c[0].dtype());
}

Axes spatial_axes(const Call& c) { return range_of(2, c.unmoved(0).ndim()); }

/// The indices are places in the shape that the attributes give, whatever shape is asked for.
Tensor max_unpool(const Call& c) {
  const Tensor x = c[0];
  const Windows windows = pooling_windows(c);
  Shape shape = part_of(x.shape(), 0, 2);
  for (std::int64_t axis = 0; axis < windows.rank(); ++axis) {
    shape.push_back(((windows.extent[axis] - 1) * windows.stride[axis]) + windows.taps[axis] -
                    windows.before[axis] - windows.after[axis]);
  }
  if (c.has(2)) shape = c.read_integers(2);
  return reshape(
      scatter(c.full(product_of(shape), 0, x.dtype()), reshape(c[1], -1), reshape(x, -1)), shape);
}

/// Each region's corners are rounded, and its bins may overlap. An empty bin gives 0.
Tensor region_pool(const Call& c) {
  const Tensor x = c[0];
  const std::vector<double> regions = c.read_reals(1);
  require(x.ndim() == 4 && regions.size() % 5 == 0, "it needs (N, C, H, W) and regions (R, 5)");
  const Shape bins = c.sizes("pooled_shape", 2, 0);
  require(product_of(bins) > 0, "its pooled_shape must be positive");
  std::vector results{c.full(joined({0, x.size(1), bins}), 0, x.dtype())};
  for (std::size_t first = 0; first < regions.size(); first += 5) {
    Tensor y = x[cast<std::int64_t>(regions[first])];
    for (const std::int64_t axis : {1, 2}) {
      const auto corner = [&](std::size_t i) -> std::int64_t {
        return cast<std::int32_t>(
            std::round(regions[first + i - axis] * c.real("spatial_scale", 1)));
      };
      const std::int64_t length =
          checked_size(std::max<std::int64_t>(corner(5) - corner(3) + 1, 1));
      const std::int64_t count = checked_length(bins[axis - 1]);
      std::vector<Tensor> parts;
      for (std::int64_t bin = 0; bin < count; ++bin) {
        const auto edge = [&](std::int64_t numerator) {
          return std::max<std::int64_t>(corner(3) + (numerator / count), 0);
        };
        const Tensor part =
            slice(y, axis, {edge(bin * length), edge(((bin + 1) * length) + count - 1)});
        parts.push_back(part.size() != 0 ? max(part, axis) : sum(part, axis));
      }
      y = stack(parts, axis);
    }
    results.push_back(expand_dims(y));
  }
  return concat(results);
}

}  // namespace

void add_pooling(Table& table) {
  table.add("AveragePool", average_pool);
  table.add("GlobalAveragePool",
            [](const Call& c) { return mean(c[0], spatial_axes(c), {.keepdims = true}); });
  table.add("GlobalLpPool", [](const Call& c) {
    return vector_norm(c[0], spatial_axes(c),
                       {.keepdims = true, .ord = static_cast<double>(c.count("p", 2))});
  });
  table.add("GlobalMaxPool",
            [](const Call& c) { return max(c[0], spatial_axes(c), {.keepdims = true}); });
  table.add("LpPool", norm_pool);
  table.add("MaxPool", max_pool);
  table.add("MaxRoiPool", region_pool, {.settings = {1}});
  table.add("MaxUnpool", max_unpool);
}

}  // namespace tenon::onnx
