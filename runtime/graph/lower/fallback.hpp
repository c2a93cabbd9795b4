// Which defined ops go to the host at once, because their pieces would go there one by one.
#pragma once

#include "dispatch/call.hpp"
#include "graph/ir/graph.hpp"

namespace tenon::graph {

/// The op must be defined. The node's outputs are not read.
bool falls_back_whole(const Graph& graph, const Node& node);
bool falls_back_whole(const dispatch::Call& call);

}  // namespace tenon::graph
