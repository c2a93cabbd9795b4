// Replacing groups of a graph's nodes by one node each.
#pragma once

#include "graph/ir/aliases.hpp"

namespace tenon::graph {

struct Merger {
  /// Positions, in order. No path may leave them and come back.
  std::vector<std::size_t> members;
  Node node;
};

/// Afterwards the nodes are in an order that keeps `edges`, which are those of the graph before.
void merge_nodes(Graph& graph, std::vector<Merger> mergers, std::vector<Edge> edges);

}  // namespace tenon::graph
