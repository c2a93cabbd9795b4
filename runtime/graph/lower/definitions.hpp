// An op's definition as a graph.
#pragma once

#include "graph/capture/tracer.hpp"

namespace tenon::graph {

struct Definition {
  /// Its first inputs are those of the node that are present.
  Graph graph;
  /// Whether that can stand in for the node. If not, it holds only some of what the node does.
  bool is_complete;
  Untraced untraced;
};

/// There is none if it fails, or reads values. `needs_gradient`, if not empty, is by value.
std::optional<Definition> definition_of(const Graph& graph, const Node& node,
                                        const std::vector<bool>& needs_gradient = {});

}  // namespace tenon::graph
