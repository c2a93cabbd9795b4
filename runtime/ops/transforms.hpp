// The rules for vmap and for forward mode that many ops share.
#pragma once

#include <tenon/plugin/context.hpp>
#include <vector>

#include "dispatch/attributes.hpp"

namespace tenon::ops {

using Tensors = std::vector<Tensor>;

/// With axes of size 1 after the first, until at least `rank` follow it.
Tensor with_member_rank(const Tensor& x, std::int64_t rank);

/// The call that a batch rule serves, to be changed and then made.
class BatchCall {
 public:
  explicit BatchCall(const Context& context);

  /// Of one member of the batch.
  [[nodiscard]] std::int64_t rank(std::size_t input) const { return inputs[input].ndim() - 1; }
  [[nodiscard]] bool is_shared(std::size_t input) const {
    return !inputs[input].defined() || inputs[input].size(0) != size_;
  }
  /// Whether all inputs but this one are shared. If so, those lose their first axis.
  bool keep_only(std::size_t mapped);

  /// Gives every input the batch's size, and members of this rank.
  void spread(std::int64_t member_rank);
  /// The same for inputs that broadcast. Shared ones only lose their first axis.
  void align(std::int64_t member_rank);

  void set(const char* attribute, const Shape& value);
  /// Moves the attribute "axis" past the batch's. Returns false if it is none.
  bool shift_axis();

  [[nodiscard]] Tensors run() const;

  Tensors inputs;

 private:
  TenonValue& attribute(std::string_view name);

  const TenonCall& call_;
  std::int64_t size_ = 1;
  std::vector<TenonAttribute> attributes_;
  dispatch::ValueStore store_;
};

/// For an op that takes leading axes as a batch anyway, and whose inputs broadcast over them.
Tensors batch_leading(const Context& context);
/// The same where only one input has such axes.
template <std::size_t input>
Tensors batch_input(const Context& context) {
  BatchCall call(context);
  return call.keep_only(input) ? call.run() : Tensors();
}
/// For an op that works along its "axis", and whose other inputs broadcast to the first one's rank.
Tensors batch_along_axis(const Context& context);
/// The same where no axis means all of them.
Tensors batch_along_axes(const Context& context);
/// For an op whose inputs up to `count` start with one axis of samples, as its results do.
Tensors batch_as_samples(const Context& context, std::size_t count);

/// The tangent rule of an op that is linear in all its inputs together.
Tensors linear_tangents(const Tensors& tangents, const Context& context);
/// That of an op that is linear in each of its first two inputs, and then adds an optional third.
Tensor product_tangent(const Tensors& tangents, const Tensor& x1, const Tensor& x2,
                       const Context& context);

}  // namespace tenon::ops
