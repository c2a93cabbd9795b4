// Which kernel a node would get on its device.
#pragma once

#include "dispatch/tables.hpp"
#include "graph/ir/graph.hpp"

namespace tenon::graph {

/// The first of them, in the order in which a call tries them, that satisfies `suits`, or null.
template <class Suits>
const dispatch::Choice* find_kernel(const Graph& graph, const Node& node, const Suits& suits) {
  if (node.op == nullptr) return nullptr;
  std::optional<DType> dtype = node.dtype;
  if (!dtype && !node.outputs.empty()) dtype = graph.values[node.outputs.front()].dtype;
  const dispatch::OpEntry& entry =
      dispatch::Dispatcher::of(graph.runtime->raw()).entry(node.op->id);
  for (const dispatch::Choice& choice : entry.choices_for(dtype)) {
    if (choice.kernel->runs_on(*node.device) && suits(*choice.kernel) &&
        node.op->fits(*choice.version, node.inputs, absent, node.attribute_values())) {
      return &choice;
    }
  }
  return nullptr;
}

/// The one that a call tries first, or null.
inline const dispatch::Choice* first_choice(const Graph& graph, const Node& node) {
  return find_kernel(graph, node, [](const auto& /*kernel*/) { return true; });
}

inline bool has_flag(const dispatch::Choice* choice, std::uint32_t kernel_flag) {
  return choice != nullptr && (choice->kernel->flags & kernel_flag) != 0;
}

/// Casts, copies and broadcasts need no kernel, as every elementwise engine does them itself.
inline bool converts(const Node& node) { return node.has(TENON_OP_CAST) || node.is_copy(); }

}  // namespace tenon::graph
