// The nodes of a dynamic graph, and the values of one run.
#pragma once

#include <algorithm>
#include <tenon/plugin/dynamic_graph.hpp>

#include "core/tensor.hpp"

namespace tenon::graph::dynamic {

using Id = TenonValueId;

/// Constants of up to so many elements lie on the host, and a plan is made for their values.
inline constexpr std::int64_t most_on_host = 64;

struct Node {
  std::string kind;
  std::string name;
  std::vector<Id> inputs;
  Id first_output = 0;
  std::size_t output_count = 0;
  decltype(TenonNode::run) run = nullptr;
  void* state = nullptr;
};

/// The inputs and the computed values that a run holds, by rising number.
class Frame {
 public:
  struct Entry {
    Id id;
    Item item;
  };

  void add(Id id, Item item) { entries_.push_back({id, std::move(item)}); }
  [[nodiscard]] const Item* find(Id id) const {
    const auto found = std::ranges::lower_bound(entries_, id, {}, &Entry::id);
    return found != entries_.end() && found->id == id ? &found->item : nullptr;
  }
  template <class Predicate>
  void drop_if(const Predicate& predicate) {
    std::erase_if(entries_, [&](const Entry& entry) { return predicate(entry.id); });
  }
  [[nodiscard]] const std::vector<Entry>& entries() const noexcept { return entries_; }

 private:
  std::vector<Entry> entries_;
};

/// Each value is an input, one of the graph's own tensors, or an output of an earlier node.
struct Nodes {
  struct Value {
    /// If it is the same in every run.
    std::optional<Item> own{};
    /// The position after the last node that reads it. An output's is past all.
    std::size_t end = 0;
  };

  [[nodiscard]] const Item& item(Id id, const Frame& frame) const {
    return values[id].own ? *values[id].own : *frame.find(id);
  }
  /// Calls its function, and names it in any error.
  [[nodiscard]] Items call(const Node& node, const Frame& frame) const;
  /// The same, and adds those of its outputs that are needed.
  void run(std::size_t position, Frame& frame) const;

  /// The first stands for none.
  std::vector<Value> values{{Item()}};
  std::vector<Node> nodes;
  std::vector<Id> inputs;
  std::vector<Id> outputs;
};

/// Calls `visit` on each of an item's tensors.
template <class Holder, class Visit>
void for_each_member(Holder& item, const Visit& visit) {
  if (item.tensor.defined()) visit(item.tensor);
  if (!item.list) return;
  for (auto& member : *item.list) visit(member);
}

}  // namespace tenon::graph::dynamic
