// Pooling and its adjoint, one axis at a time. A window is a view, so no tap is copied.
#include <algorithm>
#include <limits>
#include <tenon/dtype_info.hpp>
#include <tenon/ops/comparison.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/creation.hpp>
#include <tenon/ops/indexing.hpp>
#include <tenon/ops/operators.hpp>
#include <tenon/ops/views.hpp>

#include "convolution/general.hpp"
#include "copy/axes.hpp"

namespace tenon::cpu {
namespace {

/// The k below `count` for which first + k * step lies in [0, extent).
Interval steps_inside(std::int64_t first, std::int64_t step, std::int64_t count,
                      std::int64_t extent) {
  const auto steps_to = [&](std::int64_t goal) {
    return goal > first ? std::min(divide_up(goal - first, step), count) : 0;
  };
  return {steps_to(0), std::max(steps_to(0), steps_to(extent))};
}

Tensor part_along(const Tensor& x, std::int64_t axis, Interval part) {
  return slice(x, axis, {part.begin, part.end});
}

Tensor with_size(const Tensor& x, std::int64_t axis, std::int64_t size, Scalar fill) {
  Shape shape = x.shape();
  shape[axis] = size;
  return x.runtime().full(shape, fill, x.dtype(), Cpu{});
}

/// Windows that have equally many taps inside the input.
struct WindowRun {
  /// Their view of `x`, with the taps as one more axis.
  [[nodiscard]] Tensor of(const Tensor& x) const {
    Shape shape = x.shape();
    Strides strides = x.strides();
    shape[axis] = windows.size();
    shape.push_back(taps);
    strides.push_back(taps > 1 ? strides[axis] * slide.dilation : 0);
    strides[axis] *= windows.size() > 1 ? slide.stride : 0;
    return strided_view(slice(x, axis, {.start = first}), {shape, x.dtype()}, strides);
  }

  std::int64_t axis;
  Slide slide;
  Interval windows;
  std::int64_t first;  ///< The position of the first window's first tap.
  std::int64_t taps;
};

/// The whole windows are one run, and each that is cut another. Those outside are left out.
void for_each_run(std::int64_t axis, const Slide& slide, std::int64_t extent, const auto& visit) {
  const std::int64_t reach = (slide.taps - 1) * slide.dilation;
  const Interval whole = steps_inside(-slide.padding, slide.stride, slide.count, extent - reach);
  for (std::int64_t i = 0, end = 0; i < slide.count; i = end) {
    end = i == whole.begin ? std::max(whole.end, i + 1) : i + 1;
    const std::int64_t start = (i * slide.stride) - slide.padding;
    const Interval taps = steps_inside(start, slide.dilation, slide.taps, extent);
    if (taps.size() == 0) continue;
    visit(WindowRun{axis, slide, {i, end}, start + (taps.begin * slide.dilation), taps.size()});
  }
}

Scalar lowest_of(DType dtype) {
  if (dtypes::integer.contains(dtype)) return iinfo(dtype).min;
  return -std::numeric_limits<double>::infinity();
}

/// 16-bit floats are added in float32.
Tensor summable(const Tensor& x) {
  const bool is_narrow = x.dtype() == DType::float16 || x.dtype() == DType::bfloat16;
  return is_narrow ? astype(x, DType::float32) : x;
}

/// Adds each window's element of `y` to its taps on one axis, by the shorter of the two loops.
Tensor spread_along(const Tensor& y, std::int64_t axis, const Slide& slide, std::int64_t extent) {
  Tensor sums = with_size(y, axis, extent, 0);
  const bool by_taps = slide.taps <= slide.count;
  const std::int64_t step = by_taps ? slide.stride : slide.dilation;
  for (std::int64_t k = 0; k < std::min(slide.taps, slide.count); ++k) {
    const std::int64_t start = (k * (by_taps ? slide.dilation : slide.stride)) - slide.padding;
    const Interval met = steps_inside(start, step, std::max(slide.taps, slide.count), extent);
    if (met.size() == 0) continue;
    slice(sums, axis, {start + (met.begin * step), start + ((met.end - 1) * step) + 1, step}) +=
        part_along(y, axis, by_taps ? met : Interval{k, k + 1});
  }
  return sums;
}

/// The row-major position of each window's first largest element, or of its last NaN. That of a
/// window outside is `outside`.
Tensor winners(Tensor x, const AllSlides& slides, std::int64_t outside) {
  Shape lane = x.shape();
  lane[0] = lane[-1] = 1;
  Tensor places =
      broadcast_to(reshape(x.runtime().arange(outside, DType::int64, Cpu{}), lane), x.shape());
  for (auto axis = std::ssize(slides); axis > 0; --axis) {
    const Slide& slide = slides[axis - 1];
    const Tensor is_nan = isnan(x);
    const bool has_nans = any(is_nan).item<bool>();
    const Tensor best = with_size(x, axis, slide.count, lowest_of(x.dtype()));
    const Tensor best_places = with_size(places, axis, slide.count, outside);
    for_each_run(axis, slide, x.size(axis), [&](const WindowRun& run) {
      Tensor taps = argmax(run.of(x), -1, {.keepdims = true});
      if (has_nans) {
        const Tensor from_end = argmax(flip(run.of(is_nan), -1), -1, {.keepdims = true});
        taps = where(any(run.of(is_nan), -1, {.keepdims = true}), run.taps - 1 - from_end, taps);
      }
      const auto keep = [&](const Tensor& target, const Tensor& source) {
        tenon::copy(part_along(target, axis, run.windows),
                    select(take_along_axis(run.of(source), taps), -1, 0));
      };
      keep(best, x);
      keep(best_places, places);
    });
    x = best;
    places = best_places;
  }
  return places;
}

}  // namespace

void pool_by_axes(const Tensor& x, const Tensor& y, const AllSlides& slides, bool is_max) {
  Tensor pooled = is_max ? x : summable(x);
  // The axes that shrink go first, so that nothing in between is larger than both ends.
  for (const bool shrinks : {true, false}) {
    for (std::int64_t axis = 1; const Slide& slide : slides) {
      if ((slide.count <= x.size(axis)) == shrinks) {
        const Tensor next = with_size(pooled, axis, slide.count, is_max ? lowest_of(x.dtype()) : 0);
        for_each_run(axis, slide, x.size(axis), [&](const WindowRun& run) {
          tenon::copy(
              part_along(next, axis, run.windows),
              is_max ? max(run.of(pooled), -1) : sum(run.of(pooled), -1, {.dtype = next.dtype()}));
        });
        pooled = next;
      }
      ++axis;
    }
  }
  tenon::copy(y, pooled);
}

void unpool_by_axes(const Tensor& y, const Tensor& x, const Tensor& spread, const AllSlides& slides,
                    bool is_max) {
  if (!is_max) {
    Tensor sums = summable(y);
    for (std::int64_t axis = 1; const Slide& slide : slides) {
      sums = spread_along(sums, axis, slide, x.size(axis));
      ++axis;
    }
    return tenon::copy(spread, sums);
  }
  const std::int64_t outside = x.size() / x.size(0) / x.size(-1);
  const Shape flat{x.size(0), -1, x.size(-1)};
  const Tensor terms = reshape(y, flat);
  const Tensor sums = with_size(terms, 1, outside + 1, 0);
  scatter(sums, reshape(winners(x, slides, outside), flat), terms, 1, {.add = true, .out = sums});
  tenon::copy(spread, reshape(part_along(sums, 1, {0, outside}), x.shape()));
}

}  // namespace tenon::cpu
