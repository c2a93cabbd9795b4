// Conditions: the state, beside its arguments, that a function was captured in.
#pragma once

#include <tenon/c/compile.h>

#include <memory>
#include <unordered_map>

#include "autograd/node.hpp"
#include "graph/ir/cache.hpp"

namespace tenon::graph {

class Conditions {
 public:
  /// Takes over the watch's state, even on failure.
  void add_word(const TenonWatch& watch);
  /// That a tensor goes on needing a gradient or not.
  void add_history(const Tensor& tensor);
  /// That a leaf goes on having a gradient or not.
  void add_gradient(const autograd::Node::Handle& leaf, bool is_present);
  void add(const Conditions& others);

  /// It takes no lock, as a cache asks while it holds its own.
  [[nodiscard]] Validity check() const;

 private:
  struct Word {
    std::int64_t value;
    bool is_counter;
    std::shared_ptr<void> owner;
  };

  std::unordered_map<const std::int64_t*, Word> words_;
  std::vector<std::pair<Tensor, autograd::Node::Handle>> histories_;
  std::vector<std::pair<autograd::Node::Handle, bool>> gradients_;
};

inline autograd::Leaf& as_leaf(const autograd::Node::Handle& leaf) {
  return static_cast<autograd::Leaf&>(*leaf.get());
}

}  // namespace tenon::graph
