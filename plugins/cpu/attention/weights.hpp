// The vector loops of attention: softmax of a row of scores under a mask, and its gradient.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tenon/dtype.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

/// Rows fill whole cache lines. A key that is hidden has the weight -0, and no other has.
struct RowLoops {
  /// Turns a row of scores into `count` weights. Only the first `seen` take part. `mask`, unless
  /// null, is added to them, and hides where it is -inf; or if `is_bool`, hides where it is 0.
  void (*weigh)(std::byte* scores, const std::byte* mask, bool is_bool, std::int64_t seen,
                std::int64_t count);
  /// Turns the gradient of a row of weights into that of its scores.
  void (*differentiate)(std::byte* gradient, const std::byte* weights, std::int64_t count);
};

/// For float32 or float64.
RowLoops attention_loops(Target target, DType working);

}  // namespace tenon::cpu
