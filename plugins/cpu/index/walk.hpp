// The walk that gathers and scatters share. It pairs each element of a `dense` tensor with the one
// of a `table` that an index names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tenon/tensor.hpp>

#include "copy/moves.hpp"

namespace tenon::cpu {

/// Strides are in bytes, and that of the indices in elements.
struct IndexAxis {
  std::int64_t count;
  std::int64_t dense;
  std::int64_t table;
  std::int64_t index;
};

/// The two innermost axes of a walk, from one place on.
struct IndexPlane {
  std::byte* dense;
  std::byte* table;
  const std::int64_t* indices;
  IndexAxis rows;
  IndexAxis columns;
  /// The size and the stride of the table's indexed axis.
  std::int64_t length;
  std::int64_t stride;
  /// If not null, a gather writes long rows with it.
  StreamFunction stream;

  /// Where an index leads from `start`.
  [[nodiscard]] std::byte* entry(std::byte* start, std::int64_t index) const {
    if (index < 0) [[unlikely]] {
      // As a branch, this costs a third of what a conditional move does.
      asm("" : "+r"(index));
      index += length;
    }
    return start + (index * stride);
  }
};

using IndexLoop = void (*)(const IndexPlane& plane);

/// The indices are checked, and all three tensors have one rank. Their axes of size 1 broadcast.
struct IndexWalk {
  const Tensor& dense;
  const Tensor& table;
  const Tensor& indices;
  std::size_t axis;
  Target target;
};

/// Fills the dense tensor from the table.
void gather_elements(const IndexWalk& walk);

/// Writes the dense tensor's elements into the table, or adds them to it. Those that meet in one
/// place do so on one thread, in their order along the axis.
void scatter_elements(const IndexWalk& walk, bool add);

}  // namespace tenon::cpu
