// Winograd's F(4 × 4, 3 × 3): a patch of 4 × 4 results takes 36 multiplications for each pair of
// channels, and not 144. Each of the 36 points has a matrix product, whose rows are the patches.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <span>

#include "convolution/patches.hpp"
#include "copy/axes.hpp"
#include "copy/moves.hpp"
#include "engine/parallel.hpp"

#define HWY_TARGET_INCLUDE "convolution/winograd.cpp"
#include "vector/each_target.hpp"
// These are compiled for each target too.
#include "convolution/panels.hpp"
#include "convolution/transforms.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace panels;
using enum View::Axis;

constexpr std::int64_t points = 36;
/// The input channels whose transformed taps, at six points, stay in the first-level cache.
constexpr std::int64_t block_depth = 32;
/// Enough patches to pay for transforming the taps.
constexpr std::int64_t most_patches = 54;

/// An odd number of cache lines, so that the points' matrices fall into different sets.
constexpr std::int64_t spaced(std::int64_t floats) { return (divide_up(floats, 16) | 1) * 16; }

/// Computes some patches of one group, a panel of output channels at a time.
class Patches {
 public:
  static std::int64_t count(const View& y) {
    return y.shape[batch] * divide_up(y.shape[row], 4) * divide_up(y.shape[column], 4);
  }

  static std::int64_t workspace_size(std::int64_t patches, std::int64_t channels) {
    return (points * spaced(patches * width)) + ((9 + 6) * spaced(block_depth * width)) +
           (divide_up(channels, block_depth) * points * spaced(patches * block_depth));
  }

  /// `x` must be readable in whole vectors of channels.
  Patches(const Convolution& convolution, BlockFunction transpose, std::int64_t own_group,
          std::span<const Corner> corners, float* workspace)
      : c_(convolution),
        transpose_(transpose),
        group_(own_group),
        corners_(corners),
        count_(std::ssize(corners)),
        sums_stride_(spaced(count_ * width)),
        inputs_stride_(spaced(count_ * std::min(block_depth, whole_vectors(channels())))),
        taps_(workspace),
        weights_(taps_ + (9 * weights_stride)),
        sums_(weights_ + (6 * weights_stride)),
        inputs_(sums_ + (points * sums_stride_)) {
    for (std::int64_t i = 0; i < count_; ++i) transform_patch(i);
  }

  /// With flags for the `weak` channels, it screens the filters. Then it returns false, and writes
  /// nothing, unless the taps of each are even.
  [[nodiscard]] bool compute_panel(std::int64_t output, bool* weak) {
    const bool screens = weak != nullptr;
    std::ranges::fill(magnitudes_, 0);
    std::ranges::fill(weakest_, INT32_MAX);
    const std::int64_t columns = std::min(width, c_.y.shape[channel] - output);
    for (std::int64_t first = 0; first < channels(); first += block_depth) {
      add_block(output, columns, first, std::min(block_depth, channels() - first), screens);
    }
    for (std::int64_t j = 0; screens && j < columns; ++j) {
      std::array<std::int32_t, 9> filter;
      for (std::size_t tap = 0; tap < filter.size(); ++tap)
        filter[tap] = magnitudes_[(tap * width) + j];
      const auto [least, largest] = std::ranges::minmax(filter);
      if (!are_near_in_filter(least, largest)) return false;
      if (!are_near_in_filter(weakest_[j], largest)) {
        mark_weak_channels(c_.weight, group_, output + j, largest, weak);
      }
    }
    float bias[width];
    const View::Sizes& strides = c_.bias.strides;
    pack_row(bias, c_.bias.floats() + (group_ * strides[group]) + (output * strides[channel]),
             strides[channel], columns);
    for (std::int64_t i = 0; i < count_; ++i) {
      for (std::int64_t j = 0; j < columns; j += lanes) {
        write_patch(corners_[i], sums_ + (i * width) + j, load(bias + j), output + j,
                    std::min(lanes, columns - j));
      }
    }
    return true;
  }

 private:
  static constexpr std::int64_t weights_stride = spaced(block_depth * width);

  static std::int64_t whole_vectors(std::int64_t floats) {
    return divide_up(floats, lanes) * lanes;
  }
  [[nodiscard]] std::int64_t channels() const { return c_.x.shape[channel]; }
  /// The floats from one patch's inputs to the next's, in the block that starts at a channel.
  [[nodiscard]] std::int64_t pitch_at(std::int64_t first) const {
    return std::min(block_depth, whole_vectors(channels() - first));
  }
  [[nodiscard]] float* inputs_at(std::int64_t first) const {
    return inputs_ + (first / block_depth * points * inputs_stride_);
  }

  HWY_NOINLINE HWY_FLATTEN void transform_patch(std::int64_t index) const {
    static constexpr float zeros[block_depth] = {};
    const View& x = c_.x;
    const auto [image, top, left] = corners_[index];
    const std::int64_t stride = inputs_stride_;
    for (std::int64_t first = 0; first < channels(); first += block_depth) {
      const float* const origin = x.pixel(image, 0, 0) + (group_ * x.strides[group]) + first;
      const float* pixels[6][6];
      for (std::int64_t p = 0; p < 6; ++p) {
        const std::int64_t i = top + p - c_.slides[0].padding;
        TENON_UNROLL for (std::int64_t q = 0; q < 6; ++q) {
          const std::int64_t j = left + q - c_.slides[1].padding;
          const bool is_inside = i >= 0 && i < x.shape[row] && j >= 0 && j < x.shape[column];
          pixels[p][q] =
              is_inside ? origin + (i * x.strides[row]) + (j * x.strides[column]) : zeros;
        }
      }
      const std::int64_t pitch = pitch_at(first);
      float* const target = inputs_at(first) + (index * pitch);
      for (std::int64_t k = 0; k < pitch; k += lanes) {
        alignas(64) float halfway[6][6][lanes];
        TENON_UNROLL for (int q = 0; q < 6; ++q) {
          transform_inputs([&](int p) HWY_ATTR { return load(pixels[p][q] + k); }, halfway[0][q],
                           6 * lanes);
        }
        TENON_UNROLL for (int p = 0; p < 6; ++p) {
          transform_inputs([&](int q) HWY_ATTR { return load(halfway[p][q]); },
                           target + (p * 6 * stride) + k, stride);
        }
      }
    }
  }

  /// Orders a block's taps as they lie in the weight.
  void list_taps(std::int64_t depth) {
    const View::Sizes& strides = c_.weight.strides;
    const bool channels_are_inner = std::abs(strides[channel]) < std::abs(strides[column]);
    listed_depth_ = depth;
    channel_step_ = channels_are_inner ? 1 : 9;
    tap_step_ = channels_are_inner ? depth : 1;
    for (std::int64_t tap = 0; tap < 9; ++tap) {
      const std::int64_t start = (tap / 3 * strides[row]) + (tap % 3 * strides[column]);
      for (std::int64_t k = 0; k < depth; ++k) {
        offsets_[(k * channel_step_) + (tap * tap_step_)] = start + (k * strides[channel]);
      }
    }
  }

  /// Adds the terms of `depth` input channels to the sums of a panel.
  void add_block(std::int64_t output, std::int64_t columns, std::int64_t first, std::int64_t depth,
                 bool screens) {
    if (depth != listed_depth_) list_taps(depth);
    const View::Sizes& strides = c_.weight.strides;
    const float* const weight = c_.weight.floats() + (group_ * strides[group]) +
                                (output * strides[batch]) + (first * strides[channel]);
    const std::span<const std::int64_t> block(offsets_.data(), 9 * depth);
    pack(transpose_, taps_, weight, block, strides[batch], columns);
    if (screens) measure_taps(depth);
    const std::int64_t to_next = first + depth < channels()
                                     ? depth * strides[channel]
                                     : (width * strides[batch]) - (first * strides[channel]);
    Lookahead lookahead(weight, to_next, block, strides[batch]);

    for (std::size_t p = 0; p < 6; ++p) {
      transform_weights(p, depth);
      for (std::int64_t q = 0; q < 6; ++q) {
        const std::int64_t point = (static_cast<std::int64_t>(p) * 6) + q;
        lookahead.advance();
        multiply(inputs_at(first) + (point * inputs_stride_), pitch_at(first),
                 weights_ + (q * weights_stride), depth, sums_ + (point * sums_stride_),
                 first != 0);
      }
    }
  }

  HWY_NOINLINE HWY_FLATTEN void measure_taps(std::int64_t depth) {
    const hn::ScalableTag<std::int32_t> bits;
    for (std::int64_t j = 0; j < width; j += lanes) {
      hn::Vec<decltype(bits)> largest[9];
      _Pragma("GCC unroll 9") for (int tap = 0; tap < 9; ++tap) {
        largest[tap] = hn::LoadU(bits, &magnitudes_[(tap * width) + j]);
      }
      auto weakest = hn::LoadU(bits, &weakest_[j]);
      for (std::int64_t k = 0; k < depth; ++k) {
        auto of_channel = hn::Zero(bits);
        _Pragma("GCC unroll 9") for (int tap = 0; tap < 9; ++tap) {
          const Vector taps = load(taps_ + (((k * channel_step_) + (tap * tap_step_)) * width) + j);
          const auto magnitude = hn::BitCast(bits, hn::Abs(taps));
          largest[tap] = hn::Max(largest[tap], magnitude);
          of_channel = hn::Max(of_channel, magnitude);
        }
        weakest = hn::Min(weakest, of_channel);
      }
      hn::StoreU(weakest, bits, &weakest_[j]);
      _Pragma("GCC unroll 9") for (int tap = 0; tap < 9; ++tap) {
        hn::StoreU(largest[tap], bits, &magnitudes_[(tap * width) + j]);
      }
    }
  }

  /// Fills the panels of the six points in row `p`.
  HWY_NOINLINE HWY_FLATTEN void transform_weights(std::size_t p, std::int64_t depth) const {
    const std::int64_t channel_step = channel_step_ * width;
    const std::int64_t tap_step = tap_step_ * width;
    const float* source = taps_;
    float* target = weights_;
    for (std::int64_t k = 0; k < depth; ++k, source += channel_step, target += width) {
      TENON_UNROLL for (std::int64_t j = 0; j < width; j += lanes) {
        const auto column_at_p = [&](int q) HWY_ATTR {
          return evaluate_taps(
              [&](int i) HWY_ATTR { return load(source + (((3 * i) + q) * tap_step) + j); }, p);
        };
        transform_taps(column_at_p, target + j, weights_stride);
      }
    }
  }

  HWY_NOINLINE HWY_FLATTEN void multiply(const float* inputs, std::int64_t pitch,
                                         const float* panel, std::int64_t depth, float* sums,
                                         bool accumulates) const {
    static constexpr float zeros[width] = {};
    for_each_tile(count_, [=]<int rows>(std::int64_t first) HWY_ATTR {
      const float* const left = inputs + (first * pitch);
      const Tile<rows, 2> tile([&](int i, std::int64_t k, int /*v*/)
                                   HWY_ATTR { return all(left[(i * pitch) + k]); },
                               panel, depth);
      const auto row_of_sums = [&](int i) { return sums + ((first + i) * width); };
      tile.finish(row_of_sums, [&](int i) { return accumulates ? row_of_sums(i) : zeros; });
    });
  }

  /// Writes `count` channels from `output` on.
  HWY_NOINLINE HWY_FLATTEN void write_patch(const Corner& corner, const float* sums, Vector bias,
                                            std::int64_t output, std::int64_t count) const {
    const View y = c_.y;
    const std::int64_t stride = sums_stride_;
    alignas(64) float halfway[4][6][lanes];
    TENON_UNROLL for (int q = 0; q < 6; ++q) {
      transform_sums(sums + (q * stride), 6 * stride,
                     [&](int p, Vector v) HWY_ATTR { store(v, halfway[p][q]); });
    }
    const std::int64_t rows = std::min<std::int64_t>(4, y.shape[row] - corner.i);
    const std::int64_t columns = std::min<std::int64_t>(4, y.shape[column] - corner.j);
    for (std::int64_t p = 0; p < rows; ++p) {
      float* const target =
          y.pixel(corner.image, corner.i + p, corner.j) + (group_ * y.strides[group]) + output;
      transform_sums(halfway[p][0], lanes, [&](int q, Vector v) HWY_ATTR {
        if (q >= columns) return;
        if (count == lanes) [[likely]] {
          store(hn::Add(v, bias), target + (q * y.strides[column]));
        } else {
          float results[lanes];
          store(hn::Add(v, bias), results);
          std::copy_n(results, count, target + (q * y.strides[column]));
        }
      });
    }
  }

  const Convolution& c_;
  BlockFunction transpose_;
  std::int64_t group_;
  std::span<const Corner> corners_;
  std::int64_t count_;
  std::int64_t sums_stride_;
  std::int64_t inputs_stride_;
  float* taps_;                                       // A block of the weight as it is, in a panel.
  float* weights_;                                    // Its panels at six points.
  float* sums_;                                       // By point and patch.
  float* inputs_;                                     // By block of channels, point and patch.
  std::array<std::int32_t, 9 * width> magnitudes_{};  // Of a panel, by tap, as bits.
  std::array<std::int32_t, width> weakest_{};         // The least of those by channel.
  // The rows of `taps_`: their offsets in the weight, and how many lie between channels and taps.
  std::array<std::int64_t, 9 * block_depth> offsets_;
  std::int64_t listed_depth_ = 0;
  std::int64_t channel_step_ = 0;
  std::int64_t tap_step_ = 0;
};

/// Compares the cycles for each pair of channels, in units of a panel's multiplication.
bool pays(const Convolution& c) {
  for (const Slide& slide : c.slides) {
    if (slide.taps != 3 || slide.stride != 1 || slide.dilation != 1) return false;
  }
  const auto inputs = static_cast<double>(c.x.shape[channel]);
  const auto outputs = static_cast<double>(c.y.shape[channel]);
  const auto patches = static_cast<double>(Patches::count(c.y));
  const auto pixels = static_cast<double>(c.y.shape[batch] * c.y.shape[row] * c.y.shape[column]);
  const double transforms = (300 / inputs) + (300 / outputs);
  return std::min(inputs, outputs) >= 16 && (patches * (45 + transforms)) + 120 < 9 * pixels;
}

/// Returns false, with the results in any state, if a filter is uneven.
bool compute_patches(Target target, TenonCall& call, const Convolution& c,
                     std::span<const Corner> corners, bool* weak) {
  const std::int64_t channels = c.x.shape[channel];
  // Tasks that share patches each transform them, so the panels are split only to fill threads.
  TenonRuntime* const runtime = call.runtime;
  const std::int64_t groups = c.y.shape[group];
  const std::int64_t patches = std::ssize(corners);
  const std::int64_t panels = divide_up(c.y.shape[channel], width);
  const std::int64_t threads = std::clamp<std::int64_t>(groups * patches * panels * channels / 512,
                                                        1, tenon_thread_count(runtime));
  std::int64_t blocks = divide_up(patches, most_patches);
  if (blocks >= threads) blocks = std::min(patches, divide_up(blocks, threads) * threads);
  const std::int64_t cuts = std::min(panels, divide_up(threads, groups * blocks));
  const std::int64_t tasks = groups * blocks * cuts;

  const std::int64_t workers = std::min(threads, tasks);
  const std::int64_t size =
      Patches::workspace_size(std::min(Patches::count(c.y), most_patches), channels);
  auto* const workspaces = detail::scratch<float>(call, static_cast<std::size_t>(workers * size));
  const BlockFunction transpose = block_function(target, sizeof(float));
  std::atomic<std::int64_t> next = workers;
  std::atomic<bool> are_even = true;
  share_out(runtime, workers, 1, [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
    for (std::int64_t worker = begin; worker < end; ++worker) {
      for (std::int64_t task = worker; task < tasks && are_even; task = next++) {
        const Interval block = part_of(patches, blocks, task / cuts % blocks);
        Patches own(c, transpose, task / cuts / blocks, corners.subspan(block.begin, block.size()),
                    workspaces + (worker * size));
        const Interval own_panels = part_of(panels, cuts, task % cuts);
        for (std::int64_t panel = own_panels.begin; panel < own_panels.end && are_even; ++panel) {
          // Each filter is screened by one block.
          const bool screens = panel % blocks == task / cuts % blocks;
          if (!own.compute_panel(panel * width, screens ? weak : nullptr)) are_even = false;
        }
      }
    }
  });
  return are_even;
}

}  // namespace

bool winograd(Target target, TenonCall& call, const Convolution& given) {
  if (!pays(given) || has_whole_filter(given.weight)) return false;
  Convolution c = given;
  const std::int64_t channels = c.x.shape[channel];
  if (!c.x.has_adjacent_floats(channel) || channels % lanes != 0) {
    c.x = copy_of(call, c.x, View::row_major, divide_up(channels, lanes) * lanes);
  }
  const auto count = static_cast<std::size_t>(c.x.shape[group] * channels);
  bool* const weak = detail::scratch<bool>(call, count);
  std::fill_n(weak, count, false);
  Screening patches = screen_patches(target, call, c, nullptr);
  if (!patches.even.empty() && compute_patches(target, call, c, patches.even, weak)) {
    // Weights are seen only as they are used, so these may have hidden an outlier from the first
    // test.
    if (std::count(weak, weak + count, true) != 0) patches = screen_patches(target, call, c, weak);
    convolve_patches(target, call, c, patches.uneven);
  } else {
    convolve_directly(target, call, c, false);
  }
  return true;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

bool convolve_by_winograd(Target target, TenonCall& call, const Convolution& convolution) {
  return TENON_FOR_TARGET(target, winograd)(target, call, convolution);
}

}  // namespace tenon::cpu
#endif
