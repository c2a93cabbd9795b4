// One case of an op in one place, run between guard bytes in any arrangement of its tensors.
#pragma once

#include <tenon/plugin/shapes.hpp>

#include "cases.hpp"
#include "layouts.hpp"

namespace tenon::cli {

struct Arrangement {
  enum Targets : std::uint8_t {
    guarded,
    allocated,  ///< By the runtime, as in most calls.
    in_place,   ///< The first input is the target.
  };

  /// As in "transposed inputs, contiguous targets".
  [[nodiscard]] std::string text() const;

  Layout first_input = Layout::contiguous;
  Layout other_inputs = Layout::contiguous;
  Layout target = Layout::contiguous;
  Targets targets = guarded;
  Guarded::Fill fill = Guarded::Fill::target;
};

class Trial {
 public:
  /// Asks the op for its outputs' shapes, and so throws an Error if the op refuses the case.
  /// `flags` are those of TenonArguments. It borrows `op` and `call`.
  Trial(Place place, const Op& op, const Case& call, std::uint32_t flags = 0);

  /// The outputs. A write to a guard byte or to an input is a Fault.
  [[nodiscard]] std::vector<Values> run(const Arrangement& arrangement = {}) const;
  [[nodiscard]] bool can_run_in_place() const;

 private:
  [[nodiscard]] std::vector<Guarded> place_inputs(const Arrangement& arrangement) const;
  /// Without targets, it returns new tensors.
  std::vector<Tensor> invoke(const std::vector<Guarded>& inputs,  // NOLINT(*-nodiscard)
                             const std::vector<Guarded>& targets, std::uint32_t flags) const;

  Place place_;
  const Op& op_;
  const Case& case_;
  std::uint32_t flags_;
  std::vector<TensorSpec> outputs_;
};

}  // namespace tenon::cli
