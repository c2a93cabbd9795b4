// The patches of 4 × 4 results that Winograd's algorithm may have, and the way for the others.
#include "convolution/patches.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "copy/axes.hpp"
#include "engine/parallel.hpp"

#define HWY_TARGET_INCLUDE "convolution/patches.cpp"
#include "vector/each_target.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The largest magnitude of each of `count` pixels. As bits, they are in order with NaN on top.
void measure_pixels(const float* pixel, std::int64_t stride, std::int64_t channels,
                    std::int64_t count, std::int32_t* magnitudes) {
  const hn::ScalableTag<float> d;
  const hn::ScalableTag<std::int32_t> bits;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  for (std::int64_t j = 0; j < count; ++j, pixel += stride) {
    // There are at least 16 channels, so the last vector may overlap the one before it.
    auto largest = BitCast(bits, Abs(LoadU(d, pixel + channels - lanes)));
    _Pragma("GCC unroll 4") for (std::int64_t k = 0; k + lanes < channels; k += lanes) {
      largest = Max(largest, BitCast(bits, Abs(LoadU(d, pixel + k))));
    }
    magnitudes[j] = GetLane(MaxOfLanes(bits, largest));
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

using enum View::Axis;

/// How many times the largest magnitude of a patch may be that of a window, and that of a filter
/// that of a tap.
constexpr float window_ratio = 16;
constexpr float tap_ratio = 256;
/// Below this, no sum of transformed products overflows.
constexpr auto moderate = std::bit_cast<std::int32_t>(0x1p40F);

bool are_near(std::int32_t least, std::int32_t largest, float ratio) {
  return largest < moderate && std::bit_cast<float>(largest) <= ratio * std::bit_cast<float>(least);
}

/// Only the windows in the first `rows` and `columns` have results.
bool is_even_patch(const std::int32_t* pixels, std::int64_t pitch, std::int64_t rows,
                   std::int64_t columns) {
  std::int32_t across[6][4];
  std::int32_t largest = 0;
  for (int p = 0; p < 6; ++p, pixels += pitch) {
    for (int q = 0; q < 4; ++q) across[p][q] = std::max({pixels[q], pixels[q + 1], pixels[q + 2]});
    largest = std::max({largest, across[p][0], across[p][3]});
  }
  std::int32_t least = largest;
  for (std::int64_t p = 0; p < std::min<std::int64_t>(rows, 4); ++p) {
    for (std::int64_t q = 0; q < std::min<std::int64_t>(columns, 4); ++q) {
      least = std::min(least, std::max({across[p][q], across[p + 1][q], across[p + 2][q]}));
    }
  }
  return are_near(least, largest, window_ratio);
}

/// Calls `body(p, q)` for the pixels of a square that lie inside `images`.
void for_each_inside(const View& images, Corner corner, std::int64_t side, const auto& body) {
  for (std::int64_t p = std::max<std::int64_t>(-corner.i, 0);
       p < std::min(side, images.shape[row] - corner.i); ++p) {
    for (std::int64_t q = std::max<std::int64_t>(-corner.j, 0);
         q < std::min(side, images.shape[column] - corner.j); ++q) {
      body(p, q);
    }
  }
}

void copy_pixel(const View& target, float* to, const View& source, const float* from) {
  for (std::int64_t g = 0; g < target.shape[group]; ++g) {
    std::copy_n(from + (g * source.strides[group]), target.shape[channel],
                to + (g * target.strides[group]));
  }
}

}  // namespace

Screening screen_patches(Target target, TenonCall& call, const Convolution& c) {
  const View& x = c.x;
  const std::int64_t groups = x.shape[group];
  const std::int64_t height = (divide_up(c.y.shape[row], 4) * 4) + 2;
  const std::int64_t width = (divide_up(c.y.shape[column], 4) * 4) + 2;
  const std::int64_t lines = x.shape[batch] * groups * height;
  auto* const magnitudes = detail::scratch<std::int32_t>(call, lines * width);
  const std::int64_t left = std::clamp<std::int64_t>(c.slides[1].padding, 0, width);
  const std::int64_t right = std::clamp(c.slides[1].padding + x.shape[column], left, width);
  const std::int64_t grain = divide_up(16 << 10, width * x.shape[channel]);
  share_out(call.runtime, lines, grain, [&](std::int64_t begin, std::int64_t end) {
    std::fill(magnitudes + (begin * width), magnitudes + (end * width), 0);
    for (std::int64_t line = begin; line < end; ++line) {
      const std::int64_t i = (line % height) - c.slides[0].padding;
      if (i < 0 || i >= x.shape[row] || left == right) continue;
      const float* const first = x.pixel(line / height / groups, i, left - c.slides[1].padding) +
                                 (line / height % groups * x.strides[group]);
      TENON_FOR_TARGET(target, measure_pixels)(first, x.strides[column], x.shape[channel],
                                               right - left, magnitudes + (line * width) + left);
    }
  });

  const std::int64_t across = width / 4;
  const std::int64_t down = height / 4;
  const std::int64_t count = x.shape[batch] * down * across;
  auto* const verdicts = detail::scratch<bool>(call, count);
  share_out(call.runtime, x.shape[batch] * down, divide_up(128, across * groups), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t strip = begin; strip < end; ++strip) {
      const std::int64_t image = strip / down;
      const std::int64_t i = strip % down * 4;
      for (std::int64_t j = 0; j < c.y.shape[column]; j += 4) {
        bool is_even = true;
        for (std::int64_t g = image * groups; g < (image + 1) * groups && is_even; ++g) {
          is_even = is_even_patch(magnitudes + (((g * height) + i) * width) + j, width,
                                  c.y.shape[row] - i, c.y.shape[column] - j);
        }
        verdicts[(strip * across) + (j / 4)] = is_even;
      }
    }
  });

  auto* const corners = detail::scratch<Corner>(call, count);
  Corner* even = corners;
  Corner* uneven = corners + count;
  const bool* is_even = verdicts;
  for (std::int64_t image = 0; image < x.shape[batch]; ++image) {
    for (std::int64_t i = 0; i < c.y.shape[row]; i += 4) {
      for (std::int64_t j = 0; j < c.y.shape[column]; j += 4) {
        *(*is_even++ ? even++ : --uneven) = {image, i, j};
      }
    }
  }
  return {{corners, even}, {uneven, corners + count}};
}

bool is_even_filter(std::span<const std::int32_t, 9> magnitudes) {
  const auto [least, largest] = std::ranges::minmax(magnitudes);
  return are_near(least, largest, tap_ratio);
}

bool has_whole_filter(const View& weight) {
  const auto is_whole = [&](const float* filter) {
    bool has_weight = false;
    for (std::int64_t k = 0; k < weight.shape[channel] * 9; ++k) {
      const float tap =
          filter[(k / 9 * weight.strides[channel]) + (k / 3 % 3 * weight.strides[row]) +
                 (k % 3 * weight.strides[column])];
      if (std::abs(tap) < 0x1p23F && tap != static_cast<float>(static_cast<int>(tap))) return false;
      has_weight = has_weight || tap != 0;
    }
    return has_weight;
  };
  for (std::int64_t g = 0; g < weight.shape[group]; ++g) {
    for (std::int64_t output = 0; output < weight.shape[batch]; ++output) {
      if (is_whole(weight.pixel(output, 0, 0) + (g * weight.strides[group]))) return true;
    }
  }
  return false;
}

void convolve_patches(Target target, TenonCall& call, const Convolution& c,
                      std::span<const Corner> corners) {
  // The memory follows the shapes alone, so that a training loop's stays flat.
  const std::int64_t most = std::min<std::int64_t>(
      c.y.shape[batch] * divide_up(c.y.shape[row], 4) * divide_up(c.y.shape[column], 4), 256);
  const View inputs = View::allocate(call, {most, 6, 6, c.x.shape[group], c.x.shape[channel]});
  const View results = View::allocate(call, {most, 4, 4, c.y.shape[group], c.y.shape[channel]});
  const auto for_each_patch = [&](std::int64_t count, const auto& body) {
    share_out(call.runtime, count, 8, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t n = begin; n < end; ++n) body(n, corners[n]);
    });
  };
  constexpr Slide within{.taps = 3, .count = 4};
  while (!corners.empty()) {
    const std::int64_t count = std::min(most, std::ssize(corners));
    for_each_patch(count, [&](std::int64_t n, Corner corner) {
      std::fill_n(inputs.pixel(n, 0, 0), inputs.strides[batch], 0.0F);
      corner.i -= c.slides[0].padding;
      corner.j -= c.slides[1].padding;
      for_each_inside(c.x, corner, 6, [&](std::int64_t p, std::int64_t q) {
        copy_pixel(inputs, inputs.pixel(n, p, q), c.x,
                   c.x.pixel(corner.image, corner.i + p, corner.j + q));
      });
    });
    convolve_directly(target, call,
                      {inputs.part(batch, 0, count),
                       c.weight,
                       c.bias,
                       results.part(batch, 0, count),
                       {within, within}},
                      false);
    for_each_patch(count, [&](std::int64_t n, Corner corner) {
      for_each_inside(c.y, corner, 4, [&](std::int64_t p, std::int64_t q) {
        copy_pixel(c.y, c.y.pixel(corner.image, corner.i + p, corner.j + q), results,
                   results.pixel(n, p, q));
      });
    });
    corners = corners.subspan(count);
  }
}

}  // namespace tenon::cpu
#endif
