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

/// `x` must have adjacent channels of floats. `weak` is null, or says for each group and channel
/// whether some filter all but ignores it: then it adds nothing to the magnitude of a window.
Screening screen_patches(Target target, TenonCall& call, const Convolution& convolution,
                         const bool* weak);

/// Whether some of a filter's weights are near all, from the bits of their largest magnitudes.
bool are_near_in_filter(std::int32_t some, std::int32_t all);

/// Sets the flags of the channels that one filter all but ignores. Other threads may do so too.
void mark_weak_channels(const View& weight, std::int64_t own_group, std::int64_t output,
                        std::int32_t largest, bool* weak);

/// Whether some filter has only whole numbers, and not only zeros. Its results may have to be
/// exact.
bool has_whole_filter(const View& weight);

/// Applies the epilogue, if there is one, to some `channels` of these patches, counted through all
/// groups. It runs on the calling thread.
void finish_patches(const Convolution& convolution, std::span<const Corner> corners,
                    Interval channels);

/// Directly. `x` must be as above.
void convolve_patches(Target target, TenonCall& call, const Convolution& convolution,
                      std::span<const Corner> corners);

}  // namespace tenon::cpu
