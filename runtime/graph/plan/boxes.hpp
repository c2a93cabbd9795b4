// Boxes: blocks of a tensor's indices, of which a plan can put a tensor together.
#pragma once

#include "graph/ir/graph.hpp"

namespace tenon::graph {

struct Box {
  Shape starts;
  Shape sizes;

  static Box whole(core::Extents shape);

  /// What the two share, if anything.
  [[nodiscard]] std::optional<Box> within(const Box& other) const;
  /// The same indices, counted from the start of another box.
  [[nodiscard]] Box from(const Box& other) const;
};

/// The part of a tensor that a box covers. An axis along which it broadcasts stays as it is.
Tensor part_of(const Tensor& tensor, const Box& box);

/// The box that a view covers of the row-major `whole`, if it is one.
std::optional<Box> box_of(const TenonTensor& whole, const TenonTensor& view);

/// Cuts a shape wherever one of the boxes starts. There is none if that gives more than `most`.
std::vector<Box> cells_of(core::Extents shape, std::span<const Box> boxes, std::int64_t most);

}  // namespace tenon::graph
