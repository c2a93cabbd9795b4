// Composite: a recorded call that is no single op, such as a fused one.
#pragma once

#include <memory>

#include "autograd/node.hpp"

namespace tenon::autograd {

/// One flag for each input, or for each output.
using Flags = boost::container::small_vector<bool, 32>;

/// What stands in for the op and its rules.
class Derivative {
 public:
  Derivative();
  Derivative(const Derivative&) = delete;
  Derivative& operator=(const Derivative&) = delete;
  virtual ~Derivative() = default;

  /// The gradient of each input, undefined if it is not wanted or none arrives there. `needs` are
  /// those that had a history. The inputs that were not saved are null, as are the gradients of
  /// outputs at which none has arrived.
  [[nodiscard]] virtual dispatch::Tensors gradients(
      dispatch::TensorSpan inputs, const Flags& needs, const Flags& wanted,
      dispatch::TensorSpan output_gradients) const = 0;

  /// It only has a name and a list of inputs.
  [[nodiscard]] const dispatch::OpRecord& op() const noexcept { return op_; }

 private:
  dispatch::OpRecord op_;
};

class Composite final : public Operation {
 public:
  /// Saves the inputs in `saves`, and gives the results in `flows` this history.
  static void record(std::shared_ptr<const Derivative> derivative, core::DeviceState& device,
                     dispatch::TensorSpan given, const Flags& saves, dispatch::Tensors& results,
                     const Flags& flows);

  /// In a visit.
  [[nodiscard]] dispatch::Tensors gradients(const Flags& wanted,
                                            dispatch::TensorSpan output_gradients) const;
  /// Returns whether each output has now had its pass. They may be independent, so the saved
  /// elements must stay until then.
  [[nodiscard]] bool note_served(dispatch::TensorSpan output_gradients) noexcept;

 private:
  Composite(std::shared_ptr<const Derivative> derivative, core::DeviceState& device,
            dispatch::TensorSpan given);

  std::shared_ptr<const Derivative> derivative_;
  Flags unserved_;  // Read and written atomically.
};

}  // namespace tenon::autograd
