// What the elementwise engine's planner and its loops agree on.
#pragma once

#include "dialect/base.cuh"

namespace tenon::gpu {

/// In each block.
constexpr int program_threads = 256;

/// How a thread reaches an operand's elements.
enum class Access : uint8 {
  /// One at a time. It stands for a whole pack of an input that is broadcast along the rows.
  single,
  /// A pack of neighbours, in one aligned access.
  packed,
  /// Across the outputs' rows, and through shared memory.
  staged
};

}  // namespace tenon::gpu
