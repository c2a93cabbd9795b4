// Sorts the axes of strided operands, and merges those that one stride can walk.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

namespace tenon::cpu {

/// Puts the axes with the least `distance(i)` first, by calls of `exchange(i, j)`; equal ones keep
/// their order. Then `merge(inner, outer)` may make an axis cover the next, and says whether it
/// has. Returns how many axes remain, at the front.
std::size_t sort_and_merge(std::size_t rank, const auto& distance, const auto& exchange,
                           const auto& merge) {
  for (std::size_t axis = 1; axis < rank; ++axis) {
    for (std::size_t i = axis; i > 0 && distance(i) < distance(i - 1); --i) exchange(i, i - 1);
  }
  std::size_t last = 0;
  for (std::size_t axis = 1; axis < rank; ++axis) {
    if (!merge(last, axis) && ++last != axis) exchange(last, axis);
  }
  return std::min(rank, last + 1);
}

/// The same for axes that are structs, which the two functions take in the place of indices.
template <class Axis>
std::size_t sort_and_merge(std::span<Axis> axes, const auto& distance, const auto& merge) {
  return sort_and_merge(
      axes.size(), [&](std::size_t i) { return distance(axes[i]); },
      [&](std::size_t i, std::size_t j) { std::swap(axes[i], axes[j]); },
      [&](std::size_t inner, std::size_t outer) { return merge(axes[inner], axes[outer]); });
}

}  // namespace tenon::cpu
