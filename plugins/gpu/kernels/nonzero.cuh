// Finds the nonzero elements. Each warp looks through a stretch by itself, and needs no barrier.
#pragma once

#include "dialect/dialect.cuh"
#include "kernels/indexing_parameters.cuh"

namespace tenon::gpu {

TENON_DEVICE int lanes_in(uint64 mask) {
#if defined(TENON_CUDA)
  return __popcll(mask);
#else
  return __builtin_popcountll(mask);
#endif
}

TENON_DEVICE bool is_nonzero(const Encoding& encoding, const char* x, int64 element) {
  if (encoding.kind == Encoding::complex_pair) {
    const char* const real = x + 2 * element * encoding.bytes;
    return ((encoding.read(real) | encoding.read(real + encoding.bytes)) & ~encoding.sign_bit()) !=
           0;
  }
  const uint64 ignored = encoding.kind == Encoding::floating ? encoding.sign_bit() : 0;
  return (encoding.read(x + element * encoding.bytes) & ~ignored) != 0;
}

TENON_DEVICE void write_coordinates(const Nonzero& pass, int64 element, int64 slot) {
  for (int axis = pass.rank - 1; axis > 0; --axis) {
    const Divisor<int64>& size = pass.axes[axis].size;
    const int64 rest = size.quotient(element);
    pass.axes[axis].coordinates[slot] = element - rest * size.value;
    element = rest;
  }
  pass.axes[0].coordinates[slot] = element;
}

/// Counts them, or if it `writes`, gives their coordinates.
template <int writes>
TENON_DEVICE void find_nonzero(const Nonzero& pass) {
  constexpr int warps = index_threads / warp_size;
  const uint64 earlier_lanes = (uint64{1} << lane_index()) - 1;
  for (int64 stretch = block_index() * warps + thread_index() / warp_size;
       stretch * nonzero_stretch < pass.count; stretch += block_count() * warps) {
    int64 found = writes != 0 ? pass.tallies[stretch] : 0;
    const int64 start = stretch * nonzero_stretch;
    const int64 end = pass.count - start < nonzero_stretch ? pass.count : start + nonzero_stretch;
    for (int64 first = start; first < end; first += warp_size) {
      const int64 element = first + lane_index();
      const bool counts = element < end && is_nonzero(pass.encoding, pass.x, element);
      const uint64 lanes = ballot(counts);
      if (writes != 0 && counts) {
        write_coordinates(pass, element, found + lanes_in(lanes & earlier_lanes));
      }
      found += lanes_in(lanes);
    }
    if (writes == 0 && lane_index() == 0) pass.tallies[stretch] = found;
  }
}

}  // namespace tenon::gpu
