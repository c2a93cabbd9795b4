// Aliases: which of a graph's values may share memory, and the order that writes then force.
#pragma once

#include "graph/ir/graph.hpp"

namespace tenon::graph {

/// For each input of a graph, the first that overlaps it. It is empty if none overlap.
using Overlaps = SmallVector<std::uint32_t, 8>;

/// Sorts the values into sets, of which no two share memory.
class Aliases {
 public:
  Aliases(const Graph& graph, const Overlaps& overlaps);

  /// One of its set, and the same for all of them.
  [[nodiscard]] ValueId set_of(ValueId id) const { return sets_.empty() ? id : sets_[id]; }
  [[nodiscard]] bool is_written(ValueId id) const {
    return id != absent && !sets_.empty() && is_written_[sets_[id]];
  }
  /// For a value that is written: whether no other shares its memory.
  [[nodiscard]] bool is_alone(ValueId id) const { return sizes_[sets_[id]] == 1; }
  [[nodiscard]] bool any_written(const ValueIds& ids) const {
    return std::ranges::any_of(ids, [&](ValueId id) { return is_written(id); });
  }

 private:
  // All are empty for a graph that writes nowhere.
  std::vector<ValueId> sets_;
  std::vector<std::uint32_t> sizes_;
  std::vector<bool> is_written_;
};

/// Two nodes that must run in this order.
struct Edge {
  std::size_t earlier;
  std::size_t later;
  /// Whether one pass over the elements could do both.
  bool may_share_pass;
};

/// Those from values, effects and writes, ordered by `later`.
std::vector<Edge> edges_of(const Graph& graph, const Aliases& aliases);

}  // namespace tenon::graph
