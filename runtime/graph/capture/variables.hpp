// Variables: the tensors by which a captured function takes gradients.
#pragma once

#include <vector>

#include "dispatch/frame.hpp"

namespace tenon::graph {

/// A captured backward pass ends at the arguments, and takes each for a tensor of its own. It would
/// miss the paths to a variable through any other input that is, or was computed from, that
/// variable.
struct Variables {
  /// Fails if the inputs of a call have such a path.
  void check_independent(dispatch::TensorSpan given, const std::vector<Tensor>& parameters) const;

  /// Positions among the arguments, in order.
  std::vector<std::size_t> arguments;
  std::vector<Tensor> closed_over;
  /// Whether a pass comes after a write, which through inputs that overlap could reach what it
  /// saved.
  bool follows_write = false;
};

}  // namespace tenon::graph
