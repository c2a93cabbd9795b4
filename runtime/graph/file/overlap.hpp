// Tensors that share elements: finding them, and the one buffer that holds them all.
#pragma once

#include <span>
#include <vector>

#include "core/tensor.hpp"

namespace tenon::graph::file {

/// Positions in a list of tensors.
using Group = std::vector<std::size_t>;

/// Gathers the `members` whose ranges of bytes meet, and gives the groups in which two share a
/// byte.
std::vector<Group> overlapping(std::span<const Tensor> tensors, Group members);

/// The bytes from one tensor's first element to another's.
std::int64_t bytes_between(const Tensor& from, const Tensor& to);

/// The member that is row-major and holds all the others, if there is one.
std::optional<std::size_t> covering_member(std::span<const Tensor> tensors, const Group& group);

struct Buffer {
  /// In host memory. What belongs to no member is zero.
  Tensor bytes;
  /// Of each member's first element.
  std::vector<std::int64_t> offsets;
};

/// A copy of the memory that a group spans.
Buffer gather_bytes(std::span<const Tensor> tensors, const Group& group);

}  // namespace tenon::graph::file
