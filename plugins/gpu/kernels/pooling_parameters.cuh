// What the host tells the kernels of pool and unpool.
#pragma once

#include "kernels/windows.cuh"

namespace tenon::gpu {

constexpr int pooling_threads = 256;

template <class Index>
struct PoolingAxis {
  Index extent;
  Index taps;
  Index count;
  Index padding;
  Divisor<Index> stride;
  Divisor<Index> dilation;
  /// In bytes. The second is only for unpool.
  Index x_stride;
  Index y_stride;
  /// In the winners.
  Index window_stride;
};

template <class Index>
struct Pooling {
  const char* x;
  const char* y;
  void* result;
  /// For each window, contiguous, the number of the place in x where its maximum is.
  Index* winners;
  /// The last is the fastest.
  PoolingAxis<Index> axes[most_window_axes];

  /// Of the result's elements. The offset in x is that of their image and channel, the other that
  /// in the result, in elements, and the positions are theirs in the result.
  WindowWalk<Index> elements;
  Index count;
  /// For unpool, of the same: the offset of their image and channel in y, and in the winners.
  Strides<2, Index, most_window_axes + 2> planes;
};

}  // namespace tenon::gpu
