// BatchedGraph: a graph for one slice, run on many slices at once.
#pragma once

#include "graph/ir/graph.hpp"

namespace tenon::graph {

/// A mapped value has one more axis in front than the graph says. The nodes run as ordinary calls,
/// which are recorded or captured as any others are.
class BatchedGraph {
 public:
  /// The graph, which it borrows, must not write. An input is mapped where `shared` is null. All
  /// that is the same for every slice is computed here, once.
  BatchedGraph(const Graph& graph, dispatch::TensorSpan shared);

  /// From the mapped inputs, each of `size` slices. Every output is mapped.
  [[nodiscard]] dispatch::Tensors run(dispatch::TensorSpan mapped, std::int64_t size) const;

  /// Of the values that are computed for each slice.
  [[nodiscard]] std::size_t largest_bytes() const noexcept { return largest_bytes_; }
  [[nodiscard]] double total_elements() const noexcept { return total_elements_; }

 private:
  const Graph& graph_;
  std::vector<bool> is_mapped_;
  std::vector<Tensor> shared_;
  std::vector<const Node*> mapped_nodes_;
  std::vector<std::uint32_t> uses_;
  std::size_t largest_bytes_ = 1;
  double total_elements_ = 0;
};

/// The shape with one more axis in front.
Shape batched_shape(std::int64_t size, core::Extents shape);

}  // namespace tenon::graph
