// One backward pass: from some outputs, through the recorded calls, to leaves or chosen tensors.
#pragma once

#include <map>
#include <unordered_set>

#include "autograd/rules.hpp"

namespace tenon::autograd {

/// All its state is its own, so passes on several threads may share leaves.
class Pass {
 public:
  explicit Pass(const TenonBackward& request);

  using LeafGradients = boost::container::small_vector<std::pair<Leaf*, Tensor>, 8>;

  /// What arrives at each leaf.
  LeafGradients gradients_of_leaves();
  /// The gradient of each input, undefined if none arrives there. Only calls that lead to one are
  /// visited.
  dispatch::Tensors gradients_of(dispatch::TensorSpan inputs);

 private:
  /// The sum of what has arrived for each output of a node.
  struct Pending {
    Node* node = nullptr;
    dispatch::Tensors gradients;
    /// If so, those of 16 bits may be held in float32.
    bool has_sum = false;
  };

  void seed();
  void find_paths_to(dispatch::TensorSpan inputs);
  [[nodiscard]] bool wants(const core::Origin& origin) const;
  Pending& pending_for(Node& node);
  void send(const core::Origin& origin, Tensor gradient);
  template <class Arrive>
  void drain(const Arrive& arrive);

  dispatch::TensorSpan outputs_;
  TenonTensor* const* seeds_;
  bool retains_;
  /// The latest node comes first: by then, all that was computed from it has sent its share.
  std::map<std::uint64_t, Pending, std::greater<>> pending_;
  /// The entry that was served last, kept to spare the next one an allocation.
  decltype(pending_)::node_type spare_;
  /// If set, the only nodes to which gradients are sent.
  std::optional<std::unordered_set<const Node*>> paths_;
};

/// The calls in the history of `outputs` that are later than one of `inputs`, the earliest first.
std::vector<Operation*> calls_after(dispatch::TensorSpan inputs, dispatch::TensorSpan outputs);

}  // namespace tenon::autograd
