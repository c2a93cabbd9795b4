// How the elementwise engine will run one program: the shape of its tiles, and how each output is
// written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/schedule.hpp"

namespace tenon::cpu {

/// Lays out the outputs, and then the inputs, along the fewest axes that cover the outputs' shape.
void describe_operands(const TenonProgram& program, std::span<Operand> operands, Tiling& tiling);

/// All threads read it. Its spans live in the arena that it was made with.
struct Plan {
  enum class Write : std::uint8_t { by_its_step, copied, streamed };

  Plan(Target chosen, const TenonProgram& source, Arena& arena);

  [[nodiscard]] const Operand& input(std::size_t index) const {
    return operands[program.output_count + index];
  }

  Target target;
  const TenonProgram& program;
  /// The outputs, then the inputs.
  std::span<Operand> operands;
  Tiling tiling;
  Schedule* schedule = nullptr;
  /// For each output.
  std::span<Write> writes;
  /// Whether the operands are so large that inputs may be prefetched, and outputs streamed.
  bool exceeds_cache = false;
  /// If set, the one step runs on each tile where that lies, and there is no schedule.
  Arithmetic lone_step = Arithmetic::none;
  /// The fewest tiles that are worth another thread.
  std::int64_t grain = 1;
};

}  // namespace tenon::cpu
