// Differentiable: a graph, such as a fused node's, that is recorded as one call. Its
// gradient is a graph in turn, and so has gradients of any order.
#pragma once

#include "autograd/composite.hpp"
#include "graph/plan/executable.hpp"

namespace tenon::graph {

class Differentiable final : public autograd::Derivative,
                             public std::enable_shared_from_this<Differentiable> {
 public:
  Differentiable(Graph body, core::DeviceState& device);

  void run(dispatch::TensorSpan inputs, dispatch::Tensors& results) const;

  [[nodiscard]] dispatch::Tensors gradients(dispatch::TensorSpan inputs, const Needs& needs,
                                            const Needs& wanted,
                                            dispatch::TensorSpan output_gradients) const override;

 private:
  struct Backward;

  /// Null if the rules cannot be captured, or one is missing.
  [[nodiscard]] std::shared_ptr<const Backward> backward_for(const Needs& needs,
                                                             const Needs& wanted,
                                                             const Needs& given) const;
  [[nodiscard]] std::shared_ptr<Backward> trace_backward(const Needs& needs, const Needs& wanted,
                                                         const Needs& given) const;

  Executable forward_;
  core::DeviceState& device_;
  mutable Cache<Backward> backward_;
};

}  // namespace tenon::graph
