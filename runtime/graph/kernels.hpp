// Which kernel a node would get on its device.
#pragma once

#include "dispatch/tables.hpp"
#include "graph/graph.hpp"

namespace tenon::graph {

/// The first of them, in the order in which a call tries them, that satisfies `suits`, or null.
template <class Suits>
const dispatch::Choice* find_kernel(const Graph& graph, const Node& node, const Suits& suits) {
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
inline const dispatch::KernelRecord* first_kernel(const Graph& graph, const Node& node) {
  const auto* choice = find_kernel(graph, node, [](const auto& /*kernel*/) { return true; });
  return choice != nullptr ? choice->kernel : nullptr;
}

inline bool takes_program(const dispatch::KernelRecord& kernel) {
  return (kernel.flags & TENON_KERNEL_TAKES_PROGRAM) != 0;
}

/// These two ops need no kernel, as every elementwise engine does them itself.
inline bool is_cast(const Node& node) { return node.is("astype"); }
inline bool is_broadcast(const Node& node) { return node.is("broadcast_to"); }

}  // namespace tenon::graph
