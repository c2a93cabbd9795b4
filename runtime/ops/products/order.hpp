// Chooses the order in which einsum contracts its operands, two at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenon::ops {

/// Labels are small numbers. A set of them is sorted.
using LabelSet = std::vector<std::int64_t>;

/// Operands are numbered from 0, and the result of each step takes the next number.
struct ContractionStep {
  std::size_t first;
  std::size_t second;
  LabelSet kept;
};

/// The steps that leave one tensor with the labels of `result`. `sizes` has one entry for each
/// label. For a few operands they take the fewest multiplications, and for more they are greedy.
std::vector<ContractionStep> contraction_order(std::vector<LabelSet> operands,
                                               const LabelSet& result,
                                               const std::vector<std::int64_t>& sizes);

}  // namespace tenon::ops
