// Random chains of a device's steps, whose results do not depend on how an engine rounds.
#pragma once

#include "functions.hpp"

namespace tenon::cli {

/// Its values are numbered: the inputs, a number on the host, and then one for each step. Those
/// that a step reads are all small whole numbers, which every dtype holds exactly.
struct Recipe {
  struct Step {
    /// Null for a cast.
    const Op* op;
    DType dtype;
    std::vector<std::size_t> operands;
  };

  /// All its values.
  [[nodiscard]] Tensors apply(Tensors values) const;
  /// As in "%5 = add(%0, %4); %6 = float16(%5)".
  [[nodiscard]] std::string text() const;

  /// The first has the shape of all results.
  std::vector<Values> inputs;
  std::vector<Step> steps;
  std::vector<std::size_t> outputs;
  /// A value in the first input's dtype, made before the last steps that read that input.
  std::optional<std::size_t> early;
};

/// About `length` steps in the dtypes of `palette`, of the ops that have steps for them on
/// `device`. It borrows the subject's ops.
Recipe draw_recipe(const Subject& subject, const Device& device, const std::vector<DType>& palette,
                   std::size_t length);

}  // namespace tenon::cli
