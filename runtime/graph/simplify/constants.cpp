// The pass that computes what depends on constants alone.
#include "graph/ir/interpreter.hpp"
#include "graph/simplify/passes.hpp"

namespace tenon::graph {

void fold_constants(Graph& graph, const Aliases& aliases) {
  // What only fills or repeats is better computed where it is needed than kept and read. So a large
  // value may have no more elements than the constants that it comes from.
  constexpr std::int64_t small = 64 << 10;
  std::vector<std::optional<std::int64_t>> sources(graph.values.size());
  for (std::size_t id = 0; id < sources.size(); ++id) {
    const Value& value = graph.values[id];
    if (!value.constant.defined()) continue;
    const std::size_t stored = core::state(value.constant).storage->bytes / size_of(value.dtype);
    sources[id] = std::min(value.count, static_cast<std::int64_t>(stored));
  }
  std::vector<std::size_t> folded;
  std::vector<bool> is_wanted(graph.values.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    bool is_ready = node.compiled == nullptr && !node.has(TENON_OP_EFFECTS) && !node.writes() &&
                    !aliases.any_written(node.outputs);
    std::int64_t elements = 0;
    node.for_each_operand([&](ValueId id) {
      is_ready = is_ready && sources[id];
      elements += sources[id].value_or(0);
    });
    const auto fits = [&](ValueId id) {
      return graph.values[id].count <= std::max(small, elements);
    };
    if (is_ready && std::ranges::all_of(node.outputs, fits)) {
      folded.push_back(i);
      for (const ValueId id : node.outputs)
        sources[id] = std::min(elements, graph.values[id].count);
    } else {
      node.for_each_operand([&](ValueId id) { is_wanted[id] = true; });
    }
  }
  for (const ValueId id : graph.outputs) is_wanted[id] = true;

  std::vector<ValueId> wanted;
  for (const std::size_t i : folded) {
    std::ranges::copy_if(graph.nodes[i].outputs, std::back_inserter(wanted),
                         [&](ValueId id) { return is_wanted[id]; });
  }
  const dispatch::Tensors constants = interpret(extract(graph, folded, wanted).graph, {});
  for (std::size_t i = 0; i < wanted.size(); ++i)
    graph.values[wanted[i]].set_constant(constants[i]);
  for (const std::size_t i : folded) graph.nodes[i] = {};
  erase_empty_nodes(graph);
}

}  // namespace tenon::graph
