// GraphView: a graph as a plugin's compiler sees it.
#include "graph/ir/graph_view.hpp"

namespace tenon::graph {
namespace {

static_assert(static_cast<std::int32_t>(absent) == TENON_VALUE_ABSENT);

const std::int32_t* indices_of(const auto& ids) {
  return reinterpret_cast<const std::int32_t*>(ids.data());
}

}  // namespace

const TenonOp* version_for(const dispatch::CompilerRecord& compiler, const Node& node) {
  const TenonGraphCompiler& own = compiler.functions;
  const std::size_t count =
      own.argument_count != nullptr ? own.argument_count(own.state, node.op->name) : 0;
  const TenonOp* const version = node.op->version(count, compiler.plugin);
  const bool fits =
      version != nullptr && node.op->fits(*version, node.inputs, absent, node.attribute_values());
  return fits ? version : nullptr;
}

GraphView::GraphView(const Graph& graph, const dispatch::CompilerRecord& compiler)
    : TenonGraphView{} {
  for (const Value& value : graph.values) {
    values_.push_back({sizeof(TenonGraphValue), static_cast<TenonDType>(value.dtype),
                       static_cast<std::int32_t>(value.sizes.size()), value.sizes.data(),
                       value.constant.raw()});
    value_pointers_.push_back(&values_.back());
  }
  for (const Node& node : graph.nodes) {
    const TenonOp* const op = version_for(compiler, node);
    nodes_.push_back({sizeof(TenonGraphNode), op, node.attribute_values().data(),
                      indices_of(node.inputs),
                      node.inputs.size() - (node.op->input_count - op->input_count),
                      indices_of(node.outputs), node.outputs.size()});
    node_pointers_.push_back(&nodes_.back());
  }
  static_cast<TenonGraphView&>(*this) = {.size = sizeof(TenonGraphView),
                                         .runtime = graph.runtime->raw(),
                                         .device = graph.nodes.front().device->name().raw(),
                                         .values = value_pointers_.data(),
                                         .value_count = values_.size(),
                                         .nodes = node_pointers_.data(),
                                         .node_count = nodes_.size(),
                                         .inputs = indices_of(graph.inputs),
                                         .input_count = graph.inputs.size(),
                                         .outputs = indices_of(graph.outputs),
                                         .output_count = graph.outputs.size()};
}

}  // namespace tenon::graph
