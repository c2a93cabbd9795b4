// The records of the ops that interpolate: along one axis, to new sizes, and at given points.
#include <tenon/ops/images.hpp>

#include "ops/networks/networks.hpp"
#include "ops/networks/windows.hpp"
#include "ops/reductions.hpp"

namespace tenon::ops {
namespace {

enum class Filter : std::uint8_t { nearest, linear, cubic };

Filter filter_of(const char* mode) {
  return static_cast<Filter>(choice_of("mode", mode, {"nearest", "linear", "cubic"}));
}

/// How far from a point the elements lie that have a weight.
std::int64_t reach_of(Filter filter) { return filter == Filter::cubic ? 2 : 1; }

constexpr double usual_cubic = -0.75;

/// The weight of an element at a distance within the reach. The cubic is Keys's, with its `a`.
Tensor weight_at(const Tensor& distance, Filter filter, double a) {
  const Tensor& d = distance;
  if (filter == Filter::linear) return 1 - d;
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a);
}

Tensor define_resample(const Tensor& x, std::int64_t axis, std::int64_t count, double start,
                       double step, const char* mode, double width, double cubic_coefficient,
                       bool exclude_outside) {
  const Filter filter = filter_of(mode);
  const auto along = static_cast<std::int64_t>(normalize_axis(axis, x.shape().size()));
  const std::int64_t size = x.size(along);
  if (filter == Filter::nearest || count < 0 || !(width >= 1 && width <= 0x1p31) ||
      !std::isfinite(start + step)) {
    fail(ErrorCode::invalid_argument,
         "it needs a linear or cubic mode, a count of 0 or more, a width from 1 to 2^31 and finite "
         "places");
  }
  if (size == 0 && count != 0)
    fail(ErrorCode::shape, "cannot interpolate along the empty axis of {}", x.shape());
  const Runtime runtime = x.runtime();
  const auto reach = static_cast<double>(reach_of(filter));
  const auto half = static_cast<std::int64_t>(std::ceil(reach * width));
  const Tensor places = runtime.arange(count, DType::float64, Cpu{}) * step + start;
  // An axis of taps comes before that of the places.
  const Tensor taps =
      floor(places) + expand_dims(runtime.arange(1 - half, half + 1, 1, DType::float64, Cpu{}), 1);
  const Tensor inside = clip(taps, 0, size - 1);
  Tensor weights = weight_at(minimum(abs(taps - places) / width, reach), filter, cubic_coefficient);
  if (exclude_outside) weights = where(inside == taps, weights, 0);
  weights = weights / sum(weights, 0, {.keepdims = true});

  Shape shape = weights.shape();
  for (std::int64_t later = along + 1; later < x.ndim(); ++later) shape.push_back(1);
  const Tensor terms =
      take(widened(x), astype(inside, DType::int64, {.device = x.device()}), along) *
      reshape(astype(weights, working_dtype(x.dtype()), {.device = x.device()}), shape);
  return converted(sum(terms, along), x.dtype());
}

Tensor define_resize(const Tensor& x, const Shape& sizes, const char* mode, bool align_corners,
                     bool antialias) {
  const Filter filter = filter_of(mode);
  if (sizes.size() > x.shape().size() ||
      std::ranges::any_of(sizes, [](std::int64_t size) { return size < 1; })) {
    fail(ErrorCode::shape, "cannot resize {} to the last sizes {}", x.shape(), sizes);
  }
  if (filter == Filter::nearest && (align_corners || antialias)) {
    fail(ErrorCode::invalid_argument,
         "the mode \"nearest\" takes neither align_corners nor antialias");
  }
  Tensor y = x;
  for (std::int64_t axis = -1; axis >= -std::ssize(sizes); --axis) {
    const std::int64_t before = x.size(axis);
    const std::int64_t count = sizes[axis];
    if (filter == Filter::nearest) {
      y = take(y, floor_divide(x.runtime().arange(count, DType::int64, x.device()) * before, count),
               axis);
      continue;
    }
    const std::int64_t ends = align_corners ? 1 : 0;
    const double step = static_cast<double>(before - ends) /
                        static_cast<double>(std::max<std::int64_t>(count - ends, 1));
    using detail::box;
    y = detail::invoke<"resample">({box(y)},
                                   {{"axis", box(axis)},
                                    {"count", box(count)},
                                    {"start", box(align_corners ? 0 : (step - 1) / 2)},
                                    {"step", box(step)},
                                    {"mode", box(mode)},
                                    {"width", box(antialias ? std::max(step, 1.0) : 1.0)},
                                    {"cubic_coefficient", box(antialias ? -0.5 : usual_cubic)},
                                    {"exclude_outside", box(antialias)}});
  }
  return sizes.empty() ? clone(y) : y;
}

/// Some of the elements that the points of a grid read.
struct Tap {
  Tensor index;
  Tensor weight;
  /// Not defined if all are.
  Tensor is_inside;
};

/// One axis of grid_sample's x.
struct SampledAxis {
  enum class Outside : std::uint8_t { zeros, border, reflection };

  /// The place inside the axis that stands for any place.
  [[nodiscard]] Tensor folded(Tensor place) const {
    const auto span = static_cast<double>(align_corners ? size - 1 : size);
    if (outside == Outside::reflection && span > 0) {
      const double low = align_corners ? 0 : -0.5;
      place = (low + span) - abs(remainder(place - low, 2 * span) - span);
    }
    return clip(place, 0, size - 1);
  }

  [[nodiscard]] std::vector<Tap> taps(const Tensor& coordinate, Filter filter) const {
    const auto extent = static_cast<double>(size);
    const Tensor place =
        align_corners ? (coordinate + 1) * ((extent - 1) / 2) : ((coordinate + 1) * extent - 1) / 2;
    const auto tap = [&](const Tensor& at, const Tensor& weight) {
      const Tensor index = clip(astype(round(folded(at)), DType::int64), 0, size - 1);
      // A point that is NaN stays so.
      return Tap{index, weight,
                 outside == Outside::zeros ? ~((at < 0) | (at > size - 1)) : Tensor()};
    };
    if (filter == Filter::nearest) {
      return {tap(outside == Outside::zeros ? round(place.detach()) : place.detach(),
                  where(isnan(place), place, 1))};
    }
    const Tensor first = floor(place.detach());
    const Tensor fraction = place - first;
    std::vector<Tap> result;
    for (std::int64_t i = 1 - reach_of(filter); i <= reach_of(filter); ++i) {
      result.push_back(
          tap(first + i, weight_at(i <= 0 ? fraction - i : i - fraction, filter, usual_cubic)));
    }
    return result;
  }

  std::int64_t size;
  Outside outside;
  bool align_corners;
};

Tensor define_grid_sample(const Tensor& x, const Tensor& grid, const char* mode,
                          const char* padding_mode, bool align_corners) {
  const std::int64_t rank = x.ndim() - 2;
  if (rank < 1 || rank > 3 || grid.ndim() != x.ndim() || grid.size(0) != x.size(0) ||
      grid.size(-1) != rank) {
    fail(ErrorCode::shape,
         "x is {} and the grid {}, but they must be (N, C, ...) and (N, ..., R), with R axes of up "
         "to 3 for the dots",
         x.shape(), grid.shape());
  }
  if (!dtypes::floating.contains(grid.dtype()))
    fail(ErrorCode::dtype, "the grid must be floating, not {}", grid.dtype());
  const Shape extent = part_of(x.shape(), 2, rank);
  const Shape points = part_of(grid.shape(), 1, rank);
  if (product_of(extent) == 0) fail(ErrorCode::shape, "cannot sample the empty sizes {}", extent);
  const auto outside = static_cast<SampledAxis::Outside>(
      choice_of("padding_mode", padding_mode, {"zeros", "border", "reflection"}));
  const Tensor coordinates = reshape(widened(grid), {x.size(0), 1, product_of(points), rank});

  std::vector<Tap> taps;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::vector<Tap> own = SampledAxis{extent[axis], outside, align_corners}.taps(
        select(coordinates, -1, rank - 1 - axis), filter_of(mode));
    if (axis == 0) {
      taps = own;
      continue;
    }
    for (const Tap& a : std::exchange(taps, {})) {
      for (const Tap& b : own) {
        taps.push_back({a.index * extent[axis] + b.index, a.weight * b.weight,
                        a.is_inside.defined() ? a.is_inside & b.is_inside : Tensor()});
      }
    }
  }
  const Tensor flat = reshape(widened(x), {x.size(0), x.size(1), product_of(extent)});
  Tensor total;
  for (const auto& [index, weight, is_inside] : taps) {
    Tensor term = take_along_axis(flat, index) * weight;
    if (is_inside.defined()) term = where(is_inside, term, 0);
    total = total.defined() ? total + term : term;
  }
  return converted(reshape(total, joined({x.size(0), x.size(1), points})), x.dtype());
}

}  // namespace

void register_resampling(Registry& registry) {
  registry
      .op("resample", "Interpolates an axis at start + i * step, with a filter stretched by width.")
      .input("x")
      .attribute("axis", -1)
      .attribute<std::int64_t>("count")
      .attribute<double>("start")
      .attribute<double>("step")
      .attribute<std::string>("mode", "linear")
      .attribute("width", 1.0)
      .attribute("cubic_coefficient", usual_cubic)
      .attribute("exclude_outside", false)
      .dtypes(dtypes::floating)
      .define(define_resample)
      .sample({.shapes = {{4, 2}},
               .attributes = {{"axis", 0}, {"count", 5}, {"start", -0.25}, {"step", 0.8}}});

  registry.op("resize", "Interpolates the last axes to new sizes.")
      .input("x")
      .attribute<Shape>("size")
      .attribute<std::string>("mode", "linear")
      .attribute("align_corners", false)
      .attribute("antialias", false)
      .dtypes(dtypes::floating)
      .define(define_resize)
      .sample({.shapes = {{2, 3, 4}}, .attributes = {{"size", {4, 3}}}})
      .sample({.shapes = {{2, 7}},
               .attributes = {{"size", 3}, {"mode", "cubic"}, {"antialias", true}}});

  registry.op("grid_sample", "Interpolates x (N, C, ...) at the points of a grid (N, ..., axes).")
      .input("x")
      .input("grid")
      .attribute<std::string>("mode", "linear")
      .attribute<std::string>("padding_mode", "zeros")
      .attribute("align_corners", false)
      .dtypes(dtypes::floating)
      .define(define_grid_sample)
      .sample({.shapes = {{1, 2, 3, 4}, {1, 2, 2, 2}}, .low = -1.1, .high = 1.1})
      .sample({.shapes = {{2, 1, 5}, {2, 3, 1}},
               .attributes = {{"mode", "cubic"}, {"padding_mode", "reflection"}}});
}

}  // namespace tenon::ops
