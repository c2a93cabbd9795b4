// How a program computes one tile: with which functions, and where each value is kept.
#pragma once

#include <tenon/c/backend.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "copy/moves.hpp"
#include "engine/scratch.hpp"
#include "engine/tiling.hpp"
#include "engine/variants.hpp"

namespace tenon::cpu {

// A tile's size is the bytes of its widest value.

/// A few values of this size fit in the first-level cache together.
inline constexpr std::int64_t largest_tile = 8 << 10;
/// Tiles this short keep a single step's reads and streaming stores in flight at the same time.
inline constexpr std::int64_t smallest_tile = 1 << 10;
/// From this length on, a row is worth a tile of its own, which is then used where it lies.
inline constexpr std::int64_t long_row = 512;

/// The bytes of all their elements.
inline std::int64_t bytes_of(std::span<TenonTensor* const> tensors) {
  std::int64_t bytes = 0;
  for (const TenonTensor* tensor : tensors) {
    // An input may repeat a few elements without end.
    const std::int64_t count = std::min<std::int64_t>(tensor->count, std::int64_t{1} << 40);
    bytes += count * static_cast<std::int64_t>(size_of(DType{tensor->dtype}));
  }
  return bytes;
}

/// All threads read it. Its spans live in the arena that it was made with.
struct Schedule {
  /// An input, or the result of a step.
  struct Value {
    /// A step has one of these, and with a plane function also a tile function.
    TenonTileFunction tile = nullptr;
    CastFunction cast = nullptr;
    PlaneFunction plane = nullptr;
    /// For an input: the bytes from each element to one that is worth prefetching, if any is.
    std::int64_t ahead = 0;
    /// The last step that reads it. Outputs are read after all steps.
    std::size_t last_use = 0;
    /// Where a tile's consecutive elements are, unless they are in place or nothing needs them.
    int buffer = -1;
    /// Of an element.
    std::uint8_t size = 0;
    /// Whether those elements are in a tensor's own memory.
    bool is_in_place = false;
    /// Whether it is the same throughout a tile, and so is computed for a single element.
    bool is_uniform = false;
  };

  Schedule(Target chosen, const TenonProgram& source, Arena& arena);

  /// Chooses tiles that follow the tiling's axes, and whose values fit the first-level cache.
  void grow_along_rows(Tiling& tiling, std::int64_t most_bytes = largest_tile) const;

  /// Completes the schedule, once the tiles are chosen and the outputs that steps are to write in
  /// place are marked.
  void lay_out(const Tiling& tiling, std::span<const Operand> operands, Arena& arena);

  Target target;
  const TenonProgram& program;
  std::span<const Operand> inputs;
  std::span<Value> values;
  /// The size of the widest value.
  std::int64_t widest = 1;
  /// Of one element, as in grain.hpp.
  std::int64_t cost = 0;
  int buffer_count = 0;
  int most_operands = 0;
  /// The steps that are not uniform.
  int varying_steps = 0;
};

inline std::span<const std::int32_t> operands_of(const TenonStep& step) {
  return {step.operands, static_cast<std::size_t>(step.operand_count)};
}

}  // namespace tenon::cpu
