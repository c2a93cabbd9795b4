// Which values a graph's nodes need, and an order in which they can run.
#pragma once

#include "file/messages.hpp"

namespace tenon::onnx {

/// The names that a subgraph reads of the graphs around it, each once.
std::vector<Text> outer_names(const GraphMessage& graph);

/// The file's order, but with each node after those that it needs. A cycle is an error.
std::vector<const NodeMessage*> ordered_nodes(const GraphMessage& graph);

}  // namespace tenon::onnx
