// The vector loops of products with encoded weights, on one panel of 16 interleaved rows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tenon/encodings.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

using encodings::panel_rows;

/// The loops count depth in stretches of so many elements. A block is one stretch, or eight.
inline constexpr int stretch = 32;

/// A stretch of one row of activations, in 8 bits.
struct RoundedStretch {
  std::int8_t codes[stretch];
  float scale;
  /// For each group: what its integer sums start from, so that the weights' codes count from the
  /// middle of their range; and the sum of its codes, which meets the weights' minimum.
  std::int32_t starts[2];
  float totals[2];
};

/// A stretch of a panel in the one form that all encodings are unpacked to.
struct alignas(64) UnpackedStretch {
  /// Unsigned, with four consecutive codes of each row together. If codes are too wide for the
  /// processor's products, the first plane has their upper four bits and the second the others.
  std::uint8_t planes[2][stretch / 4][4 * panel_rows];
  /// For each group. An element is `scale * (code - middle) - minimum`.
  float scales[2][panel_rows];
  float minimums[2][panel_rows];
};

/// `count` stretches, which are whole blocks.
using UnpackFunction = void (*)(UnpackedStretch* target, const std::byte* blocks,
                                std::int64_t count);

/// All these add to `sums`, which has `panel_rows` values for each row of activations.
struct IntegerLoops {
  /// Fills every `step`-th stretch.
  void (*round)(RoundedStretch* target, std::int64_t step, const float* x, std::int64_t count);
  /// One row, straight from the blocks of several panels that are `apart` by so many bytes. Each
  /// panel's sums follow those of the one before. It is null unless the loops are for few rows.
  void (*row)(float* sums, const RoundedStretch* x, const std::byte* blocks, std::int64_t count,
              std::int64_t panels, std::int64_t apart);
  UnpackFunction unpack;
  /// `tile_rows` rows, whose stretches take turns.
  void (*tile)(float* sums, const RoundedStretch* x, const UnpackedStretch* weights,
               std::int64_t count);
  std::int64_t tile_rows;
};

struct FloatLoops {
  UnpackFunction unpack;
  /// By the number of rows, from one on. They widen the weights in registers.
  std::array<void (*)(float* sums, const float* x, std::int64_t row_stride,
                      const UnpackedStretch* weights, std::int64_t count),
             4>
      rows;
  /// Gives `panel_rows` weights for each step in depth.
  void (*widen)(float* target, const UnpackedStretch* weights, std::int64_t count);
};

/// An encoding whose blocks are 32 plain bytes, as those of the 8-bit floats are.
inline constexpr int plain_bytes = encodings::count - 1;
static_assert(encodings::all[plain_bytes].bytes == 1);

/// For such blocks, whose bytes count from 128. Sums wrap.
struct ExactLoops {
  /// Sets the `starts` of a stretch that has its codes, and gives their sum.
  int (*prepare)(RoundedStretch& x);
  UnpackFunction unpack;
  void (*tile)(std::int32_t* sums, const RoundedStretch* x, const UnpackedStretch* weights,
               std::int64_t count);
  std::int64_t tile_rows;
};

/// The functions are null where the target has no such loops, and 8-bit floats have no integer
/// ones.
IntegerLoops integer_loops(Target target, int encoding, bool has_few_rows);
FloatLoops float_loops(Target target, int encoding);
ExactLoops exact_loops(Target target);

}  // namespace tenon::cpu
