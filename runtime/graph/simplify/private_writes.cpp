// The pass that makes `x += y` on a temporary as good as `x = x + y`.
#include <numeric>

#include "graph/simplify/passes.hpp"

namespace tenon::graph {

void rename_private_writes(Graph& graph, const Overlaps& overlaps) {
  if (!graph.writes()) return;
  const Aliases aliases(graph, overlaps);
  std::vector<bool> is_private(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      is_private[id] = node.detached && !node.has(TENON_OP_VIEW) && aliases.is_written(id) &&
                       aliases.is_alone(id);
    }
  }
  std::vector<bool> has_history(graph.values.size(), true);
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) has_history[id] = !node.detached;
    // A recorded call may have saved it, and must find it overwritten as in eager code.
    if (!node.detached) node.for_each_operand([&](ValueId id) { is_private[id] = false; });
  }

  std::vector<ValueId> latest(graph.values.size());
  std::iota(latest.begin(), latest.end(), 0);
  for (Node& node : graph.nodes) {
    const ValueId source = node.writes() ? node.inputs.front() : absent;
    for (ValueId& input : node.inputs) {
      if (input != absent) input = latest[input];
    }
    if (!node.writes() || !is_private[node.targets.front()]) continue;
    const ValueId target = std::exchange(node.targets, {}).front();
    latest[target] = node.outputs.front();
    if ((is_private[source] || !aliases.is_written(source)) && !has_history[source] &&
        graph.values[source].has_form_of(graph.values[target])) {
      latest[target] = node.inputs.front();
    }
  }
  for (ValueId& output : graph.outputs) output = latest[output];
}

}  // namespace tenon::graph
