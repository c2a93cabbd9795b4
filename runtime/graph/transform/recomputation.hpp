// Recomputation: a graph that keeps only its inputs and its random draws for a backward pass.
#pragma once

#include "graph/plan/differentiable.hpp"

namespace tenon::graph {

class Recomputation {
 public:
  /// Fails if running the graph twice would not give the same as running it once.
  explicit Recomputation(Graph graph);

  [[nodiscard]] dispatch::Tensors run(dispatch::TensorSpan inputs) const;

 private:
  /// The calls that have effects. Their results are further inputs of the rest.
  std::optional<Executable> draws_;
  std::shared_ptr<const Differentiable> rest_;
};

}  // namespace tenon::graph
