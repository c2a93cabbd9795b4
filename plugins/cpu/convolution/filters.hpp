// The weights' side of Winograd's algorithm: packs, screens and transforms a panel of filters, a
// block of input channels at a time. winograd.cpp includes this once for each target.

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE::panels {

/// The input channels whose transformed taps, at six points, stay in the first-level cache.
constexpr std::int64_t block_channels = 32;

/// The filters of one panel. Their taps are packed in the order in which they lie in the weight.
class Filters {
 public:
  Filters(const View& weight, BlockFunction transpose) : weight_(weight), transpose_(transpose) {}

  static std::int64_t panels_in_group(const View& weight) {
    return divide_up(weight.shape[View::batch], width);
  }

  /// Panels are counted through all groups.
  void choose_panel(std::int64_t panel) {
    group_ = panel / panels_in_group(weight_);
    output_ = panel % panels_in_group(weight_) * width;
    std::ranges::fill(magnitudes_, 0);
    std::ranges::fill(weakest_, INT32_MAX);
  }
  [[nodiscard]] std::int64_t output() const { return output_; }
  [[nodiscard]] std::int64_t columns() const {
    return std::min(width, weight_.shape[View::batch] - output_);
  }

  /// Calls `body(first, depth)` for each block of channels. What follows is about that block.
  void for_each_block(const auto& body) {
    for (first_ = 0; first_ < channels(); first_ += block_channels) {
      const std::int64_t depth = std::min(block_channels, channels() - first_);
      if (depth != depth_) list_taps(depth);
      body(first_, depth);
    }
  }

  void pack_taps(float* taps) const {
    pack(transpose_, taps, source(), offsets(), weight_.strides[View::batch], columns());
  }

  [[nodiscard]] Lookahead look_ahead() const {
    const View::Sizes& strides = weight_.strides;
    const std::int64_t to_next =
        first_ + depth_ < channels()
            ? depth_ * strides[View::channel]
            : (width * strides[View::batch]) - (first_ * strides[View::channel]);
    return {source(), to_next, offsets(), strides[View::batch]};
  }

  /// Fills the panels of the six points in row `p`, which are `stride` apart.
  HWY_NOINLINE HWY_FLATTEN void transform(const float* taps, std::size_t p, float* target,
                                          std::int64_t stride) const {
    const std::int64_t channel_step = channel_step_ * width;
    const std::int64_t tap_step = tap_step_ * width;
    for (std::int64_t k = depth_; k > 0; --k, taps += channel_step, target += width) {
      TENON_UNROLL for (std::int64_t j = 0; j < width; j += lanes) {
        const auto column_at_p = [&](int q) HWY_ATTR {
          return evaluate_taps(
              [&](int i) HWY_ATTR { return load(taps + (((3 * i) + q) * tap_step) + j); }, p);
        };
        transform_taps(column_at_p, target + j, stride);
      }
    }
  }

  HWY_NOINLINE HWY_FLATTEN void measure(const float* taps) {
    const hn::ScalableTag<std::int32_t> bits;
    for (std::int64_t j = 0; j < width; j += lanes) {
      hn::Vec<decltype(bits)> largest[9];
      _Pragma("GCC unroll 9") for (int tap = 0; tap < 9; ++tap) {
        largest[tap] = hn::LoadU(bits, &magnitudes_[(tap * width) + j]);
      }
      auto weakest = hn::LoadU(bits, &weakest_[j]);
      for (std::int64_t k = 0; k < depth_; ++k) {
        auto of_channel = hn::Zero(bits);
        _Pragma("GCC unroll 9") for (int tap = 0; tap < 9; ++tap) {
          const Vector own = load(taps + (((k * channel_step_) + (tap * tap_step_)) * width) + j);
          const auto magnitude = hn::BitCast(bits, hn::Abs(own));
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

  /// Once all blocks are measured: whether each filter's taps are even. It flags `weak` channels.
  [[nodiscard]] bool screen(bool* weak) const {
    for (std::int64_t j = 0; j < columns(); ++j) {
      std::array<std::int32_t, 9> filter;
      for (std::size_t tap = 0; tap < filter.size(); ++tap) {
        filter[tap] = magnitudes_[(tap * width) + j];
      }
      const auto [least, largest] = std::ranges::minmax(filter);
      if (!are_near_in_filter(least, largest)) return false;
      if (!are_near_in_filter(weakest_[j], largest)) {
        mark_weak_channels(weight_, group_, output_ + j, largest, weak);
      }
    }
    return true;
  }

 private:
  [[nodiscard]] std::int64_t channels() const { return weight_.shape[View::channel]; }
  [[nodiscard]] const float* source() const {
    return weight_.pixel(output_, 0, 0) + (group_ * weight_.strides[View::group]) +
           (first_ * weight_.strides[View::channel]);
  }
  [[nodiscard]] std::span<const std::int64_t> offsets() const {
    return {offsets_.data(), static_cast<std::size_t>(9 * depth_)};
  }

  void list_taps(std::int64_t depth) {
    using enum View::Axis;
    const View::Sizes& strides = weight_.strides;
    const bool channels_are_inner = std::abs(strides[channel]) < std::abs(strides[column]);
    depth_ = depth;
    channel_step_ = channels_are_inner ? 1 : 9;
    tap_step_ = channels_are_inner ? depth : 1;
    for (std::int64_t tap = 0; tap < 9; ++tap) {
      const std::int64_t start = (tap / 3 * strides[row]) + (tap % 3 * strides[column]);
      for (std::int64_t k = 0; k < depth; ++k) {
        offsets_[(k * channel_step_) + (tap * tap_step_)] = start + (k * strides[channel]);
      }
    }
  }

  const View& weight_;
  BlockFunction transpose_;
  std::int64_t group_ = 0;
  std::int64_t output_ = 0;
  std::int64_t first_ = 0;
  std::int64_t depth_ = 0;
  std::array<std::int32_t, 9 * width> magnitudes_{};  // By tap, as bits.
  std::array<std::int32_t, width> weakest_{};         // The least of those by channel.
  // The packed rows: their offsets in the weight, and how many lie between channels and taps.
  std::array<std::int64_t, 9 * block_channels> offsets_;
  std::int64_t channel_step_ = 0;
  std::int64_t tap_step_ = 0;
};

/// What screening says of a frozen weight. The flags of its weak channels follow.
enum Verdict : std::uint8_t { has_whole, has_uneven, first_weak };

/// Null unless they are kept.
inline const bool* keep_verdicts(TenonCall& call, Weight& weight, BlockFunction transpose) {
  const View& floats = weight.floats();
  const std::int64_t groups = floats.shape[View::group];
  const std::int64_t count = first_weak + (groups * floats.shape[View::channel]);
  return weight.derive<bool>("cpu.winograd_verdicts", {}, count, [&](bool* verdicts) HWY_ATTR {
    std::fill_n(verdicts, count, false);
    std::atomic<bool> is_uneven = false;
    const auto screen = [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
      Filters filters(floats, transpose);
      std::vector<float> taps(9 * block_channels * width);
      for (std::int64_t panel = begin; panel < end; ++panel) {
        filters.choose_panel(panel);
        filters.for_each_block([&](std::int64_t /*first*/, std::int64_t /*depth*/) HWY_ATTR {
          filters.pack_taps(taps.data());
          filters.measure(taps.data());
        });
        if (!filters.screen(verdicts + first_weak)) is_uneven = true;
      }
    };
    share_out(call.runtime, groups * Filters::panels_in_group(floats), 1, screen);
    verdicts[has_whole] = has_whole_filter(floats);
    verdicts[has_uneven] = is_uneven;
  });
}

/// A frozen weight's packed taps, by panel and block of channels. Transformed ones would be four
/// times the bytes, and take about as long to fetch as to compute.
inline KeptFloats keep_taps(Weight& weight, BlockFunction transpose) {
  const View& floats = weight.floats();
  const auto fill = [&](std::int64_t panel, float* taps) HWY_ATTR {
    Filters filters(floats, transpose);
    filters.choose_panel(panel);
    filters.for_each_block([&](std::int64_t first, std::int64_t /*depth*/)
                               HWY_ATTR { filters.pack_taps(taps + (first * 9 * width)); });
  };
  return weight.keep("cpu.winograd_taps", {width},
                     floats.shape[View::group] * Filters::panels_in_group(floats),
                     floats.shape[View::channel] * 9 * width, fill);
}

}  // namespace tenon::cpu::HWY_NAMESPACE::panels
HWY_AFTER_NAMESPACE();
