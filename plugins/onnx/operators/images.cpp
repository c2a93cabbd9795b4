// Resizing, sampling at points, and boxes.
#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <tenon/cast.hpp>

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

enum class Coordinates : std::uint8_t {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_half_pixel,
  crop
};

/// Scales are float32, and mean what float32 makes of them: 10 times 0.7 is 7.
double in_single(double x) { return std::abs(x) < 0x1p23 ? static_cast<float>(x) : x; }

/// How Resize maps one axis.
struct ResizedAxis {
  /// The place in the input of an index of the output.
  [[nodiscard]] double place(double index) const {
    const auto last = static_cast<double>(size - 1);
    const double length = static_cast<double>(size) * numerator / denominator;
    const auto unscaled = [&](double x) {
      return is_nearest && denominator == 1 ? in_single(x / numerator)
                                            : x * denominator / numerator;
    };
    switch (coordinates) {
      case Coordinates::asymmetric: return unscaled(index);
      case Coordinates::tf_half_pixel: return unscaled(index + 0.5);
      case Coordinates::align_corners:
        return count <= 1 ? 0 : index * last / static_cast<double>(count - 1);
      case Coordinates::crop:
        return count <= 1
                   ? (low + high) / 2 * last
                   : (low * last) + (index * (high - low) * last / static_cast<double>(count - 1));
      case Coordinates::half_pixel_symmetric:
        return (static_cast<double>(size) / 2 * (1 - (static_cast<double>(count) / length))) +
               unscaled(index + 0.5) - 0.5;
      default:
        return coordinates == Coordinates::pytorch_half_pixel && count <= 1
                   ? 0
                   : unscaled(index + 0.5) - 0.5;
    }
  }

  void scale_by(double scale, bool rounds) {
    const double length =
        std::floor(in_single(static_cast<double>(size) * scale) + (rounds ? 0.5 : 0));
    require(scale > 0 && length < 0x1p31, "its scales must be positive, and give sizes below 2^31");
    count = static_cast<std::int64_t>(length);
    numerator = scale;
    denominator = 1;
  }

  std::int64_t axis;
  Coordinates coordinates;
  bool is_nearest;
  std::int64_t size;
  std::int64_t count = size;
  /// The scale, as a fraction so that places which are whole come out so.
  double numerator = 1;
  double denominator = 1;
  /// The region of interest.
  double low = 0;
  double high = 1;
};

/// Upsample, and Resize before opset 11, have just scales.
bool is_early_resize(const Call& c) { return c.opset() < 11; }

std::vector<ResizedAxis> resized_axes(const Call& c, bool is_nearest) {
  const Tensor& x = c.unmoved(0);
  const auto coordinates =
      is_early_resize(c)
          ? Coordinates::asymmetric
          : static_cast<Coordinates>(c.choice(
                "coordinate_transformation_mode",
                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  std::vector<ResizedAxis> axes;
  for (const std::int64_t axis :
       c.find("axes") != nullptr ? Shape(c.find("axes")->integers) : range_of(0, x.ndim())) {
    axes.push_back({axis_of(axis, x.ndim()), coordinates, is_nearest, x.size(axis)});
  }
  const std::size_t scales_input = is_early_resize(c) ? 1 : 2;
  std::vector<double> scales =
      c.has(scales_input) ? c.read_reals(scales_input) : std::vector<double>();
  if (c.find("scales") != nullptr) scales = c.find("scales")->reals;
  const Integers sizes = c.has(3) ? c.read_integers(3) : Integers();
  require(scales.size() + sizes.size() == axes.size() && (scales.empty() || sizes.empty()),
          "it needs either a scale or a size for each axis");
  const std::vector<double> region =
      coordinates == Coordinates::crop ? c.read_reals(1) : std::vector<double>();
  require(region.empty() || region.size() == 2 * axes.size(),
          "its region needs two numbers for each axis");
  std::vector<double> ratios;
  for (std::size_t i = 0; ResizedAxis & own : axes) {
    if (!region.empty())
      std::tie(own.low, own.high) = std::pair(region[i], region[axes.size() + i]);
    if (sizes.empty()) {
      own.scale_by(scales[i++], false);
      continue;
    }
    own.count = checked_size(sizes[i++]);
    own.numerator = static_cast<double>(own.count);
    own.denominator = static_cast<double>(own.size);
    ratios.push_back(own.numerator / own.denominator);
  }
  const std::size_t policy =
      c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == 0 || ratios.empty()) return axes;
  for (ResizedAxis& own : axes)
    own.scale_by(policy == 1 ? std::ranges::min(ratios) : std::ranges::max(ratios), true);
  return axes;
}

Tensor nearest_along(const Call& c, const Tensor& x, const ResizedAxis& own) {
  enum Rounding : std::uint8_t { prefers_floor, prefers_ceil, floors, ceils };
  std::size_t rounding =
      c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (is_early_resize(c)) rounding = own.count < own.size ? ceils : floors;
  const auto index = [&](std::int64_t i) {
    const double place = own.place(static_cast<double>(i));
    const std::array rounded{std::ceil(place - 0.5), std::floor(place + 0.5), std::floor(place),
                             std::ceil(place)};
    return std::min(std::max<std::int64_t>(cast<std::int64_t>(rounded.at(rounding)), 0),
                    own.size - 1);
  };
  return take(x, c.tabulated(own.count, index), own.axis);
}

Tensor resized(const Call& c) {
  const std::size_t mode = c.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  const DType dtype = c[0].dtype();
  const bool is_whole = mode != 0 && !dtypes::floating.contains(dtype);
  Tensor y = is_whole ? astype(c[0], DType::float64) : c[0];
  Tensor is_outside;
  const std::vector<ResizedAxis> axes = resized_axes(c, mode == 0);
  for (const ResizedAxis& own : std::views::reverse(axes)) {
    const double start = own.place(0);
    const double step = own.place(1) - start;
    if (own.count == own.size && start == 0 && (step == 1 || own.count == 1)) continue;
    y = mode == 0 ? nearest_along(c, y, own)
                  : call("resample", {y},
                         {{"axis", own.axis},
                          {"count", own.count},
                          {"start", start},
                          {"step", step},
                          {"mode", mode == 3 ? "cubic" : "linear"},
                          {"width", c.flag("antialias") && own.count != 0
                                        ? std::max(own.denominator / own.numerator, 1.0)
                                        : 1.0},
                          {"cubic_coefficient", c.real("cubic_coeff_a", -0.75)},
                          {"exclude_outside", c.flag("exclude_outside")}})
                        .front();
    if (own.coordinates != Coordinates::crop) continue;
    const auto place = [&](std::int64_t i) { return own.place(static_cast<double>(i)); };
    const Tensor at = along(c.tabulated(own.count, place), own.axis, y.ndim());
    const Tensor misses = (at < 0) | (at > own.size - 1);
    is_outside = is_outside.defined() ? is_outside | misses : misses;
  }
  if (is_outside.defined())
    y = where(is_outside, c.full({}, c.real("extrapolation_value", 0), y.dtype()), y);
  return is_whole ? astype(round(y), dtype) : y;
}

Tensor sampled(const Call& c) {
  Text mode = c.text("mode", "linear");
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  const Tensor x = dtypes::floating.contains(c[0].dtype()) ? c[0] : astype(c[0], DType::float64);
  return converted(grid_sample(x, c[1],
                               {std::string(mode), std::string(c.text("padding_mode", "zeros")),
                                c.flag("align_corners")}),
                   c[0].dtype());
}

Tensor affine_grid(const Call& c) {
  const Tensor theta = widened(c[0]);
  const Shape extent = part_of(c.read_integers(1), 2);
  const auto rank = std::ssize(extent);
  std::vector<Tensor> coordinates;
  for (std::int64_t axis = rank - 1; axis >= 0; --axis) {
    const Tensor doubled = c.arange(extent[axis], theta.dtype()) * 2;
    const Tensor own = c.flag("align_corners")
                           ? doubled / std::max<std::int64_t>(extent[axis] - 1, 1)
                           : (doubled + 1) / extent[axis];
    coordinates.push_back(broadcast_to(along(own - 1, axis, rank), extent));
  }
  coordinates.push_back(c.full(extent, 1, theta.dtype()));
  const Tensor points =
      matmul(reshape(stack(coordinates, -1), {-1, rank + 1}), matrix_transpose(theta));
  return converted(reshape(points, joined({theta.size(0), extent, rank})), c[0].dtype());
}

/// The points of one side of a region: for each of two taps, bin and point, an index and a weight.
std::pair<Tensor, Tensor> region_taps(const Call& c, double begin, double end, std::int64_t bins,
                                      std::int64_t size, DType dtype) {
  const bool is_centered = c.opset() >= 16 && c.choice("coordinate_transformation_mode",
                                                       {"half_pixel", "output_half_pixel"}) == 0;
  const double scale = c.real("spatial_scale", 1);
  const double width =
      (is_centered ? (end - begin) * scale : std::max((end - begin) * scale, 1.0)) /
      static_cast<double>(bins);
  const std::int64_t asked = c.integer("sampling_ratio", 0);
  const std::int64_t points = checked_size(
      asked > 0 ? asked : std::max<std::int64_t>(cast<std::int64_t>(std::ceil(width)), 1));
  const Tensor offsets =
      (c.arange(bins * points, DType::float64) + 0.5) * (width / static_cast<double>(points));
  const Tensor places =
      reshape(offsets + ((begin * scale) - (is_centered ? 0.5 : 0)), {bins, points});
  const Tensor inside = clip(places, 0, size - 1);
  const Tensor low = floor(inside);
  const Tensor weights =
      where((places < -1) | (places > size), 0, stack({1 - (inside - low), inside - low}));
  return {astype(stack({low, minimum(low + 1, size - 1)}), DType::int64), astype(weights, dtype)};
}

Tensor aligned_regions(const Call& c) {
  const Tensor x = widened(c[0]);
  const std::vector<double> corners = c.read_reals(1);
  const Integers images = c.read_integers(2);
  require(x.ndim() == 4 && corners.size() == 4 * images.size(),
          "it needs (N, C, H, W), regions (R, 4) and an image for each");
  const std::int64_t height = c.count("output_height", 1);
  const std::int64_t width = c.count("output_width", 1);
  std::vector results{c.full({0, x.size(1), height, width}, 0, x.dtype())};
  for (std::size_t i = 0; i < images.size(); ++i) {
    const std::span box = std::span(corners).subspan(4 * i, 4);
    const auto [rows, by_row] = region_taps(c, box[1], box[3], height, x.size(2), x.dtype());
    const auto [columns, by_column] = region_taps(c, box[0], box[2], width, x.size(3), x.dtype());
    // Its axes are the channel, and then for rows and for columns a tap, a bin and a point.
    const Tensor terms = take(take(x[images[i]], rows, 1), columns, 4) *
                         (expand_dims(by_row, {3, 4, 5}) * by_column);
    const Axes inner{1, 3, 4, 6};
    const bool averages = c.choice("mode", {"avg", "max"}) == 0;
    results.push_back(expand_dims(averages ? sum(terms, inner) / (rows.size(2) * columns.size(2))
                                           : max(terms, inner)));
  }
  return converted(concat(results), c[0].dtype());
}

Tensor suppressed(const Call& c) {
  Tensor boxes = c[0];
  const Tensor scores = c[1];
  require(boxes.ndim() == 3 && scores.ndim() == 3,
          "it needs boxes (N, count, 4) and scores (N, classes, count)");
  if (c.flag("center_point_box")) {
    const Tensor center = slice(boxes, 2, {0, 2});
    const Tensor half = slice(boxes, 2, {2, 4}) / 2;
    boxes = concat({center - half, center + half}, 2);
  }
  checked_length(checked_length(scores.size(0)) * checked_length(scores.size(1)));
  Integers triples;
  for (std::int64_t image = 0; image < scores.size(0); ++image) {
    for (std::int64_t kind = 0; kind < scores.size(1); ++kind) {
      const Tensor own = scores[image][kind];
      const Tensor candidates =
          c.has(4) ? nonzero(own > c.read_real(4)).front() : c.arange(own.size());
      const Tensor kept =
          non_max_suppression(take(boxes[image], candidates, 0), take(own, candidates),
                              c.read_real(3, 0), c.read_integer(2, 0));
      for (const std::int64_t box : take(candidates, kept).to_vector<std::int64_t>())
        triples.insert(triples.end(), {image, kind, box});
    }
  }
  return reshape(c.runtime().asarray(triples, {}, c.device()), {triples.size() / 3, 3});
}

}  // namespace

void add_images(Table& table) {
  table.add("AffineGrid", affine_grid);
  table.add("GridSample", sampled);
  table.add("NonMaxSuppression", suppressed, {.settings = {2, 3, 4}});
  table.add("Resize", resized, {.settings = {1, 2}});
  table.add("RoiAlign", aligned_regions, {.settings = {1}});
  table.add("Upsample", resized, {.settings = {1}});
}

}  // namespace tenon::onnx
