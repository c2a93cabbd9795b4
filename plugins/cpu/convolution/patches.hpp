// The patches of 4 × 4 results that Winograd's algorithm may have, and the way for the others.
//
// Its transforms mix all 6 × 6 inputs of a patch, and all 9 taps of a filter. So each result gets
// errors in proportion to the largest of them, which must not be far above its own.
#pragma once

#include <span>

#include "convolution/algorithms.hpp"

namespace tenon::cpu {

/// A patch's first result.
struct Corner {
  std::int64_t image;
  std::int64_t i;
  std::int64_t j;
};

struct Screening {
  /// Those in which every window has a magnitude near the largest, and that is moderate.
  std::span<const Corner> even;
  std::span<const Corner> uneven;
};

/// `x` must have adjacent channels of floats.
Screening screen_patches(Target target, TenonCall& call, const Convolution& convolution);

/// The same test for a filter, from the bits of each tap's largest magnitude in any channel.
bool is_even_filter(std::span<const std::int32_t, 9> magnitudes);

/// Whether some filter has only whole numbers, and not only zeros. Its results may have to be
/// exact.
bool has_whole_filter(const View& weight);

/// Directly. `x` must be as above.
void convolve_patches(Target target, TenonCall& call, const Convolution& convolution,
                      std::span<const Corner> corners);

}  // namespace tenon::cpu
