// The pass that offers a graph to the compilers that plugins have registered.
#pragma once

#include "graph/ir/aliases.hpp"

namespace tenon::graph {

/// Whether any compiler is for the device of one of its nodes.
bool has_compiler(const Graph& graph);

/// Replaces what they claim by compiled nodes. Only `detached` nodes are offered.
void partition(Graph& graph, const Overlaps& overlaps);

}  // namespace tenon::graph
