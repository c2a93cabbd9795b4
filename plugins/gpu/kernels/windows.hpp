// The sliding windows of a call of convolution, pool or unpool.
#pragma once

#include <optional>
#include <vector>

#include "kernels/whole_call.hpp"
#include "kernels/windows.cuh"

namespace tenon::gpu {

/// Along one axis, tap k of window i lies at i * stride + k * dilation - padding.
struct Slide {
  int64 extent;
  int64 taps;
  int64 count;
  int64 stride;
  int64 padding;
  int64 dilation;
};

struct CallWindows {
  /// Of x (N, ..., C) or (N, ..., G, C). Nothing for more than `most_window_axes`, or for windows
  /// that reach so far outside x that an offset could overflow.
  static std::optional<CallWindows> of(const WholeCall& call, const TenonTensor& x,
                                       const int64* taps) {
    const auto count = call.attribute<Shape>("count");
    const auto stride = call.attribute<Shape>("stride");
    const auto padding = call.attribute<Shape>("padding");
    const auto dilation = call.attribute<Shape>("dilation");
    if (count.size() > most_window_axes) return {};
    CallWindows windows;
    double reach = 0;
    for (int i = 0; i < std::ssize(count); ++i) {
      // A step that is never taken need not fit.
      const Slide& slide = windows.slides.emplace_back(
          Slide{x.shape[i + 1], taps[i], count[i], count[i] == 1 ? 1 : stride[i], padding[i],
                taps[i] == 1 ? 1 : dilation[i]});
      const int64 span = std::abs(slide.padding) + (slide.count * slide.stride) +
                         (slide.taps * slide.dilation) + slide.extent;
      reach += static_cast<double>(span) *
               std::max(std::abs(static_cast<double>(byte_stride(x, i + 1))), 2.0);
    }
    windows.fits_int32 = reach + bytes_spanned(x) <= int32_limit;
    return reach < 0x1p60 ? std::optional(windows) : std::nullopt;
  }

  /// From its first element to its last.
  static double bytes_spanned(const TenonTensor& x) {
    double bytes = 0;
    for (int axis = 0; axis < x.rank; ++axis) {
      bytes += static_cast<double>(x.shape[axis] - 1) *
               std::abs(static_cast<double>(byte_stride(x, axis)));
    }
    return bytes;
  }

  std::vector<Slide> slides;
  /// Whether every tap's offset in x does, and twice its position.
  bool fits_int32 = false;
};

/// The strides of one axis of a WindowWalk. A step along it moves `step` places on spatial `axis`.
inline std::array<int64, WindowOperand::count> window_strides(int64 in_x, int64 in_other,
                                                              int axis = 0, int64 step = 0) {
  std::array<int64, WindowOperand::count> strides{in_x, in_other};
  strides[WindowOperand::position + axis] = step;
  return strides;
}

using WindowAxes = Axes<WindowOperand::count>;

}  // namespace tenon::gpu
