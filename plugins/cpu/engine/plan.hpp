// How the elementwise engine will run one program: the shape of its tiles, and where each value of
// a tile is kept.
#pragma once

#include <tenon/tenon.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "copy/moves.hpp"
#include "engine/scratch.hpp"
#include "engine/tiling.hpp"
#include "engine/variants.hpp"

namespace tenon::cpu {

/// All threads read it. Its spans live in the scratch that it was made with.
struct Plan {
  /// An input, or the result of a step. Its elements are consecutive, in a buffer or in an operand.
  struct Value {
    DType dtype{};
    int buffer = -1;
    int operand = -1;
    /// The last step that reads it. Outputs are read after all steps.
    std::size_t last_use = 0;
    /// A step has one of these.
    TenonTileFunction tile = nullptr;
    CastFunction cast = nullptr;
  };

  Plan(Target chosen, const TenonProgram& source, PlanScratch& scratch);

  [[nodiscard]] const Operand& input(std::size_t index) const {
    return operands[program.output_count + index];
  }

  Target target;
  const TenonProgram& program;
  /// The outputs, then the inputs.
  std::span<Operand> operands;
  std::span<Value> values;
  Tiling tiling;
  /// Whether outputs bypass the cache.
  bool streams = false;
  /// If set, it runs the one step on each tile where that lies, and `values` is not used.
  PlaneFunction plane = nullptr;
  int buffer_count = 0;
  std::int64_t buffer_bytes = 0;
  /// The fewest tiles that are worth another thread.
  std::int64_t grain = 1;
};

}  // namespace tenon::cpu
