// How a program computes one tile: with which functions, and where each value is kept.
#pragma once

#include <tenon/c/backend.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "copy/moves.hpp"
#include "engine/expression.hpp"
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

/// From this size on, expressions read and write the rows of a tile where they lie.
inline constexpr std::int64_t short_row_bytes = 128;

/// The bytes of all their elements. Views that mostly overlap, as a stencil's do, count once.
std::int64_t bytes_of(std::span<TenonTensor* const> tensors);

/// All threads read it. Its spans live in the arena that it was made with.
struct Schedule {
  /// An input, or the result of a step.
  struct Value {
    [[nodiscard]] bool may_overwrite_operands() const { return tile != nullptr || !code.empty(); }

    /// A step has one of these.
    TenonTileFunction tile = nullptr;
    CastFunction cast = nullptr;
    /// If it is the root of an expression, this computes it in their place.
    std::span<const Instruction> code{};
    /// Those of a step, or the terminals of an expression.
    std::span<const std::int32_t> operands{};
    /// If set, only expressions touch it, and a tile's rows are in a tensor, this many bytes apart.
    std::optional<std::int64_t> row_stride{};
    /// For an input: the bytes from each element to one that is worth prefetching, if any is.
    std::int64_t ahead = 0;
    /// The last step that reads it. Outputs are read after all steps.
    std::size_t last_use = 0;
    /// Where a tile's consecutive elements are, unless they are in place or nothing needs them.
    int buffer = -1;
    /// How often steps read it or it is an output, and how often other than by arithmetic.
    int uses = 0;
    int other_uses = 0;
    /// In an expression: how many steps it takes.
    int steps = 0;
    Arithmetic arithmetic = Arithmetic::none;
    /// Of an element.
    std::uint8_t size = 0;
    /// Whether those elements are in a tensor's own memory.
    bool is_in_place = false;
    /// Whether it is the same throughout a tile, and so is computed for a single element.
    bool is_uniform = false;
    /// With a `row_stride`: whether it is the same throughout each row.
    bool is_single = false;
    /// Whether it is part of a later step's expression, and so is kept nowhere.
    bool is_inlined = false;
    /// For an expression that writes an output in place: whether it bypasses the cache.
    bool streams = false;
  };

  Schedule(Target chosen, const TenonProgram& source, Arena& arena);

  /// Chooses tiles that follow the tiling's axes, and whose values fit the first-level cache.
  void grow_along_rows(Tiling& tiling, std::int64_t most_bytes = largest_tile) const;

  /// Settles how inputs are read and steps are run, once the tiles are chosen.
  void lay_out(const Tiling& tiling, std::span<const Operand> operands, Arena& arena);
  /// Completes the schedule, once the outputs that steps are to write in place are marked.
  void share_buffers(Arena& arena);

  /// Whether the tiles are rows that are long enough for expressions to take one by one.
  [[nodiscard]] bool has_long_rows(const Tiling& tiling) const;

  Target target;
  const TenonProgram& program;
  std::span<const Operand> inputs;
  std::span<Value> values;
  /// The size of the widest value.
  std::int64_t widest = 1;
  /// Of one element, as in grain.hpp.
  std::int64_t cost = 0;
  /// Whether its tensors are so large that expressions are to prefetch them.
  bool is_large = false;
  int buffer_count = 0;
  int most_operands = 0;
  /// Of all expressions together.
  int terminal_count = 0;
  /// The steps that are neither uniform nor inlined.
  int varying_steps = 0;
};

inline std::span<const std::int32_t> operands_of(const TenonStep& step) {
  return {step.operands, static_cast<std::size_t>(step.operand_count)};
}

}  // namespace tenon::cpu
