// Pooling and its adjoint, with vectors along the channels.
#include <algorithm>
#include <limits>

#include "convolution/algorithms.hpp"
#include "copy/axes.hpp"
#include "engine/parallel.hpp"

#define HWY_TARGET_INCLUDE "convolution/pooling.cpp"
#include "vector/each_target.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using enum View::Axis;

/// The taps of one window that are inside part of an axis.
struct Taps {
  Taps(const Slide& slide, Interval part, std::int64_t window)
      : first((window * slide.stride) - slide.padding), count(slide.taps) {
    if (first < part.begin) {
      const std::int64_t skipped = divide_up(part.begin - first, slide.dilation);
      first += skipped * slide.dilation;
      count -= skipped;
    }
    if (first + ((count - 1) * slide.dilation) >= part.end) {
      count = divide_up(part.end - first, slide.dilation);
    }
    if (count <= 0) first = count = 0;
  }

  std::int64_t first;  ///< Its position.
  std::int64_t count;
};

/// A window's taps in one tensor. If `side` is not 0, they are a square with so many on each side.
template <int side>
struct Window {
  HWY_INLINE Window(const View& x, const Slides& slides, std::int64_t image, Taps down, Taps across)
      : corner(x.pixel(image, down.first, across.first)),
        rows(side != 0 ? side : down.count),
        columns(side != 0 ? side : across.count),
        row_step(rows > 1 ? slides[0].dilation * x.strides[row] : 0),
        column_step(columns > 1 ? slides[1].dilation * x.strides[column] : 0) {}

  /// Calls `visit` on the address of a channel of each tap, in row-major order.
  HWY_INLINE void for_each(std::int64_t k, const auto& visit) const {
    _Pragma("GCC unroll 3") for (std::int64_t i = 0; i < rows; ++i) {
      _Pragma("GCC unroll 3") for (std::int64_t j = 0; j < columns; ++j) {
        visit(corner + (i * row_step) + (j * column_step) + k);
      }
    }
  }

  float* corner;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t row_step;
  std::int64_t column_step;
};

/// Calls `body.template operator()<side>(j, across, d, channels)` for each window j in a row: for
/// whole vectors of channels, and for the rest. The usual windows, if they have that many `rows`,
/// have their loops unrolled.
HWY_INLINE void for_each_window(const Pooling& p, std::int64_t rows, const auto& body) {
  const hn::ScalableTag<float> whole;
  constexpr std::int64_t lanes = hn::MaxLanes(whole);
  const Interval vectors{0, p.x.shape[channel] / lanes * lanes};
  const Interval rest{vectors.end, p.x.shape[channel]};
  for (std::int64_t j = 0; j < p.y.shape[column]; ++j) {
    const Taps across(p.slides[1], {0, p.x.shape[column]}, j);
    if (rows == 2 && across.count == 2) {
      body.template operator()<2>(j, across, whole, vectors);
    } else if (rows == 3 && across.count == 3) {
      body.template operator()<3>(j, across, whole, vectors);
    } else {
      body.template operator()<0>(j, across, whole, vectors);
    }
    if (rest.size() != 0) body.template operator()<0>(j, across, hn::CappedTag<float, 1>(), rest);
  }
}

/// Where an element takes the place of the largest so far, as in PyTorch.
template <class V>
HWY_INLINE auto beats(V element, V largest) {
  return hn::Or(hn::Gt(element, largest), hn::IsNaN(element));
}

constexpr float lowest = -std::numeric_limits<float>::infinity();

/// Three levels of sums of so many terms hold `most_pooled_taps`.
constexpr std::int64_t run_length = 256;

/// In runs, and runs of those, so that the rounding does not grow with the window.
template <class D>
HWY_NOINLINE void store_long_sum(D d, const auto window, std::int64_t k, float* y) {
  auto run = hn::Zero(d);
  auto runs = run;
  auto total = run;
  std::int64_t count = 0;
  window.for_each(k, [&](const float* tap) HWY_ATTR {
    run = hn::Add(run, hn::LoadU(d, tap));
    if (++count % run_length != 0) return;
    runs = hn::Add(runs, run);
    run = hn::Zero(d);
    if (count % (run_length * run_length) != 0) return;
    total = hn::Add(total, runs);
    runs = hn::Zero(d);
  });
  hn::StoreU(hn::Add(total, hn::Add(runs, run)), d, y + k);
}

template <bool is_max>
HWY_FLATTEN void pool_row(const Pooling p, std::int64_t image, std::int64_t i) {
  const Taps down(p.slides[0], {0, p.x.shape[row]}, i);
  for_each_window(p, down.count,
                  [&]<int side>(std::int64_t j, Taps across, auto d, Interval channels) HWY_ATTR {
                    const Window<side> window(p.x, p.slides, image, down, across);
                    float* const y = p.y.pixel(image, i, j);
                    for (std::int64_t k = channels.begin; k < channels.end; k += hn::Lanes(d)) {
                      if (!is_max && side == 0 && window.rows * window.columns > run_length) {
                        store_long_sum(d, window, k, y);
                        continue;
                      }
                      auto result = hn::Set(d, is_max ? lowest : 0);
                      window.for_each(k, [&](const float* tap) HWY_ATTR {
                        const auto element = hn::LoadU(d, tap);
                        result = is_max ? hn::IfThenElse(beats(element, result), element, result)
                                        : hn::Add(result, element);
                      });
                      hn::StoreU(result, d, y + k);
                    }
                  });
}

/// The number of the tap that holds the maximum.
template <class D>
HWY_INLINE hn::Vec<D> winner(D d, const auto& window, std::int64_t k) {
  auto largest = hn::Set(d, lowest);
  auto best = hn::Zero(d);
  float number = 0;
  window.for_each(k, [&](const float* tap) HWY_ATTR {
    const auto element = hn::LoadU(d, tap);
    const auto wins = beats(element, largest);
    largest = hn::IfThenElse(wins, element, largest);
    best = hn::IfThenElse(wins, hn::Set(d, number++), best);
  });
  return best;
}

/// Adds a row of windows to those of `spread`'s rows that are in `band`.
template <bool is_max>
HWY_FLATTEN void unpool_row(const Pooling p, const View spread, std::int64_t image, std::int64_t i,
                            Interval band) {
  const Taps down(p.slides[0], {0, p.x.shape[row]}, i);
  const Taps own(p.slides[0], band, i);
  if (own.count == 0) return;
  const std::int64_t rows_above = (own.first - down.first) / p.slides[0].dilation;
  for_each_window(
      p, own.count == down.count ? own.count : 0,
      [&]<int side>(std::int64_t j, Taps across, auto d, Interval channels) HWY_ATTR {
        const Window<side> targets(spread, p.slides, image, own, across);
        const Window<side> sources(is_max ? p.x : spread, p.slides, image, down, across);
        const float* const y = p.y.pixel(image, i, j);
        for (std::int64_t k = channels.begin; k < channels.end; k += hn::Lanes(d)) {
          const auto whole = hn::LoadU(d, y + k);
          const auto best = is_max ? winner(d, sources, k) : whole;
          auto number = static_cast<float>(side != 0 ? 0 : rows_above * across.count);
          targets.for_each(k, [&](float* tap) HWY_ATTR {
            const auto share =
                is_max ? hn::IfThenElseZero(hn::Eq(best, hn::Set(d, number++)), whole) : whole;
            hn::StoreU(hn::Add(hn::LoadU(d, tap), share), d, tap);
          });
        }
      });
}

void clear_row(const View& x, std::int64_t image, std::int64_t i) {
  const std::int64_t run = x.strides[column] == x.shape[channel] ? x.shape[column] : 1;
  for (std::int64_t j = 0; j < x.shape[column]; j += run) {
    std::fill_n(x.pixel(image, i, j), run * x.shape[channel], 0.0F);
  }
}

}  // namespace

void pool_rows(const Pooling& p, Interval rows) {
  for (std::int64_t index = rows.begin; index < rows.end; ++index) {
    (p.is_max ? pool_row<true> : pool_row<false>)(p, index / p.y.shape[row],
                                                  index % p.y.shape[row]);
  }
}

/// Rows are cleared just before the first window meets them, so that they are written once.
void unpool_band(const Pooling& p, const View& spread, std::int64_t image, Interval band) {
  const Slide& down = p.slides[0];
  std::int64_t cleared = band.begin;
  const auto clear_up_to = [&](std::int64_t end) {
    while (cleared < std::min(end, band.end)) clear_row(spread, image, cleared++);
  };
  for (std::int64_t i = 0; i < down.count; ++i) {
    clear_up_to((i * down.stride) + ((down.taps - 1) * down.dilation) - down.padding + 1);
    (p.is_max ? unpool_row<true> : unpool_row<false>)(p, spread, image, i, band);
  }
  clear_up_to(band.end);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

/// How many of the `tasks` that together read `x` are worth another thread.
std::int64_t grain_of(const View& x, std::int64_t tasks) {
  const std::int64_t elements =
      x.shape[View::batch] * x.shape[View::row] * x.shape[View::column] * x.shape[View::channel];
  return divide_up(16 << 10, divide_up(elements, tasks));
}

}  // namespace

void pool(Target target, TenonCall& call, const Pooling& pooling) {
  const std::int64_t rows = pooling.y.shape[View::batch] * pooling.y.shape[View::row];
  share_out(call.runtime, rows, grain_of(pooling.x, rows),
            [&](std::int64_t begin, std::int64_t end) {
              TENON_FOR_TARGET(target, pool_rows)(pooling, {begin, end});
            });
}

// Windows may overlap, so threads take rows of the result, and not of windows.
void unpool(Target target, TenonCall& call, const Pooling& pooling, const View& spread) {
  const std::int64_t height = spread.shape[View::row];
  const std::int64_t rows = spread.shape[View::batch] * height;
  share_out(call.runtime, rows, grain_of(spread, rows), [&](std::int64_t begin, std::int64_t end) {
    const auto fill = TENON_FOR_TARGET(target, unpool_band);
    for (std::int64_t top = begin / height * height; top < end; top += height) {
      fill(pooling, spread, top / height,
           {std::max(begin, top) - top, std::min(end - top, height)});
    }
  });
}

}  // namespace tenon::cpu
#endif
