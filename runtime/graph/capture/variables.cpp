// Variables: the tensors by which a captured function takes gradients.
#include "graph/capture/variables.hpp"

#include <set>
#include <unordered_set>

#include "autograd/node.hpp"
#include "core/error.hpp"

namespace tenon::graph {
namespace {

using namespace core;

/// Searches histories for the variables.
class Search {
 public:
  void add(const TensorState& variable) {
    if (variable.requires_grad()) variables_.insert(key_of(variable.origin));
    visited_.clear();
  }

  [[nodiscard]] bool is_variable(const Origin& origin) const {
    return origin.history.get() != nullptr && variables_.contains(key_of(origin));
  }

  /// Whether a tensor was computed from one.
  bool has_one_behind(const Origin& start) {
    std::vector<const Origin*> pending;
    if (start.history.get() != nullptr && !variables_.empty()) pending.push_back(&start);
    while (!pending.empty()) {
      const autograd::Node& node = autograd::Node::of(*pending.back());
      pending.pop_back();
      const bool is_too_early = node.sequence() <= variables_.begin()->first;
      if (node.op() == nullptr || is_too_early || !visited_.insert(&node).second) continue;
      for (const auto& input : static_cast<const autograd::Operation&>(node).inputs) {
        if (is_variable(input.origin)) return true;
        if (input.origin.history.get() != nullptr) pending.push_back(&input.origin);
      }
    }
    return false;
  }

 private:
  using Key = std::pair<std::uint64_t, std::size_t>;

  static Key key_of(const Origin& origin) {
    return {autograd::Node::of(origin).sequence(), origin.output};
  }

  std::set<Key> variables_;
  std::unordered_set<const autograd::Node*> visited_;
};

[[noreturn]] void fail_dependent() {
  fail(ErrorCode::capture,
       "the function takes a gradient by a tensor that also reaches it in another way: as a second "
       "argument, closed over, or in the history of another input; pass it once and compute from "
       "it inside, or detach the other input");
}

}  // namespace

void Variables::check_independent(dispatch::TensorSpan given,
                                  const std::vector<Tensor>& parameters) const {
  if (arguments.empty() && closed_over.empty()) return;
  Search search;
  for (const std::size_t position : arguments) {
    if (search.is_variable(state(given[position]).origin)) fail_dependent();
    search.add(state(given[position]));
  }
  // Between closed-over tensors, the pass has followed the real history.
  for (const Tensor& parameter : parameters) {
    const Origin& origin = state(parameter).origin;
    if (search.is_variable(origin) || search.has_one_behind(origin)) fail_dependent();
  }
  for (const Tensor& variable : closed_over) {
    if (search.is_variable(state(variable).origin)) fail_dependent();
  }
  for (const Tensor& variable : closed_over) search.add(state(variable));
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Origin& origin = state(given[i]).origin;
    const bool is_other = !std::ranges::binary_search(arguments, i);
    if ((is_other && search.is_variable(origin)) || search.has_one_behind(origin)) fail_dependent();
  }
}

}  // namespace tenon::graph
