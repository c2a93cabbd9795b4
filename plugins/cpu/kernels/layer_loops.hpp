// The vector code behind the kernels of activations and normalizations.
#pragma once

#include <cstdint>

#include "engine/row_batches.hpp"
#include "vector/target.hpp"

namespace tenon::cpu {

void register_activation_tiles(TenonRegistry* registry, Target target);
RowFunctions softmax_functions(Target target, bool gives_logarithms);

void register_normalization_tiles(TenonRegistry* registry, Target target);
RowFunctions layer_norm_functions(Target target);

/// Dense float32 images as (outer, channels, inner). With the channels last, `inner` is 1.
struct Channels {
  const float* x;
  const float* y;  ///< May be null.
  std::int64_t count;
  std::int64_t inner;
};

/// Adds the sums of u, u * u, y and u * y over part of the outer axis to four rows of `totals`.
/// u is x less its channel's first x, so that a large mean does not cancel.
using ChannelSumsFunction = void (*)(Channels channels, std::int64_t begin, std::int64_t end,
                                     double* totals);

ChannelSumsFunction channel_sums_function(Target target, const Channels& channels);

}  // namespace tenon::cpu
