// The vector code behind the kernels of activations, normalizations and recurrent layers.
#pragma once

#include <cstdint>

#include "engine/row_batches.hpp"
#include "vector/target.hpp"

namespace tenon::cpu {

void register_activation_tiles(TenonRegistry* registry, Target target);
RowFunctions softmax_functions(Target target, bool gives_logarithms);

void register_normalization_tiles(TenonRegistry* registry, Target target);
RowFunctions layer_norm_functions(Target target);
RowFunctions rms_norm_functions(Target target);

/// One step of a recurrent layer, for one sample.
struct CellStep {
  /// The gates' terms from the input, and from the hidden state.
  const float* own;
  const float* recurrent;
  /// They are updated. A GRU has no cell.
  float* hidden;
  float* cell;
  std::size_t size;
};

using CellFunction = void (*)(const CellStep& step);

CellFunction cell_function(Target target, bool is_lstm);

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
