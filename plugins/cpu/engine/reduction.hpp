// The reduction engine: folds any axes of a tensor in any layout, pairwise and in an order that
// does not depend on the number of threads.
#pragma once

#include <tenon/tenon.h>

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <tenon/dtype.hpp>
#include <tenon/shape.hpp>

#include "copy/moves.hpp"

namespace tenon::cpu {

/// Rows of consecutive elements, `row_stride` bytes apart.
struct Rows {
  const std::byte* data;
  std::int64_t row_stride;
  std::int64_t count;
  std::int64_t length;
  /// The bytes from each element to the one in its place in the next call, for prefetching.
  std::int64_t ahead = 0;
};

/// One kind of fold, as functions over arrays of states. A state sums up some of the elements, and
/// is opaque to the engine.
struct Reducer {
  /// The dtype of the elements that it reads.
  DType element;
  std::int64_t state_size;
  /// Makes one state from each row.
  void (*along)(void* states, const Rows& rows);
  /// Makes one state from each column. With no rows, those are the states of nothing.
  void (*across)(void* states, const Rows& rows);
  /// Folds `others` into `states`, one by one.
  void (*merge)(void* states, const void* others, std::int64_t count);
};

struct Reduction {
  const TenonTensor& input;
  /// With or without the reduced axes. It is not empty.
  const TenonTensor& output;
  std::bitset<max_rank> axes;
  /// Elements are cast to this dtype first, and then to the reducer's.
  DType operand;
  Reducer reducer;
  /// Turns states into elements of the output.
  CastFunction finish;
};

void reduce(Target target, const Reduction& reduction);

}  // namespace tenon::cpu
