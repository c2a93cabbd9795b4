// How the kernels of convolution and pooling number windows and their taps.
#pragma once

#include "kernels/strides.cuh"

namespace tenon::gpu {

constexpr int most_window_axes = 3;

/// What a WindowWalk gives: offsets in x and in one other tensor, and a position on each axis.
struct WindowOperand {
  static constexpr int x = 0;
  static constexpr int other = 1;
  static constexpr int position = 2;
  static constexpr int count = position + most_window_axes;
};

/// Over the spatial axes, the batch and the channels.
template <class Index>
using WindowWalk = Strides<WindowOperand::count, Index, most_window_axes + 2>;

}  // namespace tenon::gpu
