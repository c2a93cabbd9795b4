// Function: a host's function after its capture.
#pragma once

#include <tenon/c/compile.h>

#include "graph/capture/tracer.hpp"
#include "graph/plan/executable.hpp"

namespace tenon::graph {

class Function {
 public:
  explicit Function(Capture capture);

  /// Its inputs are the arguments, and then the parameters.
  [[nodiscard]] const Graph& graph() const noexcept { return executable_.graph(); }
  [[nodiscard]] const std::vector<Tensor>& parameters() const noexcept { return parameters_; }

  // For a cache.
  [[nodiscard]] std::size_t footprint() const noexcept { return executable_.footprint(); }
  [[nodiscard]] Validity validity() const { return conditions_.check(); }

  /// The arguments must have the forms that were captured. No result shares memory with anything.
  [[nodiscard]] dispatch::Tensors run(dispatch::TensorSpan arguments) const;

 private:
  void separate(dispatch::TensorSpan inputs, dispatch::Tensors& results) const;
  /// Takes the last results for them.
  void change_gradients(dispatch::Tensors& results) const;

  Executable executable_;
  std::vector<Tensor> parameters_;
  Variables variables_;
  Conditions conditions_;
  std::vector<autograd::Node::Handle> gradients_read_;
  std::vector<GradientChange> gradients_changed_;
};

/// Calls a host's function as it is.
dispatch::Tensors call_function(const TenonFunctionCall& call, dispatch::TensorSpan arguments);

/// Captures it. Null arguments are no inputs of the graph. `parameters` come first among its own.
Capture capture(const TenonFunctionCall& call, dispatch::TensorSpan parameters = {});

/// Hands tensors over to the caller of a C function.
TenonTensorList export_list(dispatch::Tensors&& tensors);

}  // namespace tenon::graph
