// GraphView: a graph as a plugin's compiler sees it.
#pragma once

#include <deque>

#include "graph/ir/graph.hpp"

namespace tenon::graph {

/// The node's op as the compiler knows it, or null if the node gives it a later argument.
const TenonOp* version_for(const dispatch::CompilerRecord& compiler, const Node& node);

/// It points into the graph, each of whose nodes must have such a version.
class GraphView : public TenonGraphView {
 public:
  GraphView(const Graph& graph, const dispatch::CompilerRecord& compiler);
  GraphView(const GraphView&) = delete;
  GraphView& operator=(const GraphView&) = delete;
  ~GraphView() = default;

 private:
  std::deque<TenonGraphValue> values_;
  std::deque<TenonGraphNode> nodes_;
  std::vector<const TenonGraphValue*> value_pointers_;
  std::vector<const TenonGraphNode*> node_pointers_;
};

}  // namespace tenon::graph
