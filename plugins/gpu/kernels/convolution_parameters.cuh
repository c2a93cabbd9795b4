// What the host tells the kernels of convolution.
#pragma once

#include "kernels/tile_sizes.cuh"
#include "kernels/windows.cuh"

namespace tenon::gpu {

/// For each group a matrix product. Its left factor is never stored: that has a row for each window
/// of each image, and along the inner axis a place for each channel of each tap.
template <class Index>
struct Convolution {
  const char* x;
  const char* weight;
  /// Contiguous, or null.
  const void* bias;
  /// Contiguous.
  void* result;
  Index extent[most_window_axes];
  /// Where the first tap of the first window is.
  Offsets<WindowOperand::count, Index> origin;

  /// The other offset is that of a row's first element in the result, in elements.
  WindowWalk<Index> rows;
  Index row_count;
  /// The other offset is in the weight.
  WindowWalk<Index> places;
  Index depth;

  Divisor<Index> groups;
  /// Of each group.
  Divisor<Index> outputs;
  Divisor<Index> channels;
  Index x_group_stride;
  Index weight_group_stride;
  Index weight_output_stride;

  /// Few results are cut along the inner axis, to occupy the device. With several parts, kernels
  /// leave the sums of one after those of another in `partial_sums`.
  Divisor<Index> parts;
  Index part_depth;
  void* partial_sums;

  /// For tiles, how many there are along each side. Else the blocks of a part, and 1.
  Divisor<Index> row_blocks;
  Divisor<Index> column_blocks;
  /// Of all groups and parts.
  Index blocks;
};

}  // namespace tenon::gpu
