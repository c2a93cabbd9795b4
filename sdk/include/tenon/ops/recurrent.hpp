// Recurrent layers, with PyTorch's weights: one layer, in one direction, over x (steps, N, inputs).
#pragma once

#include <tenon/call.hpp>

namespace tenon {

struct RecurrentOptions {
  /// With an element for each row of the weights. By default zeros.
  Tensor bias_ih{};
  Tensor bias_hh{};
  /// The states (N, H) before the first step, by default zeros. A GRU has no cell.
  Tensor hidden{};
  Tensor cell{};
  /// Runs from the last step to the first. Each output stays at the place of its input.
  bool reverse = false;
};

struct RecurrentResult {
  /// The hidden state after each step: (steps, N, H).
  Tensor output;
  /// The states after all.
  Tensor hidden;
  Tensor cell{};
};

/// Long short-term memory. `weight_ih` is (4 H, inputs) and `weight_hh` (4 H, H), with the rows of
/// the input gate, the forget gate, the candidate and the output gate.
inline RecurrentResult lstm(const Tensor& x, const Tensor& weight_ih, const Tensor& weight_hh,
                            const RecurrentOptions& options = {}) {
  using detail::box;
  const auto results =
      detail::invoke_list<"lstm">({box(x), box(weight_ih), box(weight_hh), box(options.bias_ih),
                                   box(options.bias_hh), box(options.hidden), box(options.cell)},
                                  {{"reverse", box(options.reverse)}});
  return {results[0], results[1], results[2]};
}

/// A gated recurrent unit. The weights have 3 H rows: the reset gate's, the update gate's and the
/// candidate's.
inline RecurrentResult gru(const Tensor& x, const Tensor& weight_ih, const Tensor& weight_hh,
                           const RecurrentOptions& options = {}) {
  using detail::box;
  if (options.cell.defined()) throw Error(ErrorCode::invalid_argument, "gru: it has no cell");
  const auto results =
      detail::invoke_list<"gru">({box(x), box(weight_ih), box(weight_hh), box(options.bias_ih),
                                  box(options.bias_hh), box(options.hidden)},
                                 {{"reverse", box(options.reverse)}});
  return {results[0], results[1]};
}

}  // namespace tenon
