// The pass that offers a graph to the compilers that plugins have registered.
//
// Each claimed node gets a level: the most times that any path to it leaves the claimed nodes. A
// path between two nodes of one level so stays among them, and no part needs its own result.
#include "graph/partition/partition.hpp"

#include <boost/pending/disjoint_sets.hpp>
#include <map>

#include "core/error.hpp"
#include "graph/ir/compiled_part.hpp"
#include "graph/ir/merging.hpp"

namespace tenon::graph {
namespace {

using dispatch::CompilerRecord;
using Positions = std::vector<std::size_t>;

std::span<const CompilerRecord* const> compilers_of(const Graph& graph) {
  return dispatch::Dispatcher::of(graph.runtime->raw()).tables().compilers;
}

std::vector<core::DeviceState*> devices_for(const CompilerRecord& compiler, const Graph& graph) {
  std::vector<core::DeviceState*> devices;
  for (const Node& node : graph.nodes) {
    if (core::same_type(node.device->name().raw(), compiler.device.raw()) &&
        std::ranges::count(devices, node.device) == 0) {
      devices.push_back(node.device);
    }
  }
  return devices;
}

/// One compiler's turn at the nodes of one device.
class Offer {
 public:
  Offer(Graph& graph, const Aliases& aliases, const CompilerRecord& compiler,
        core::DeviceState& device)
      : graph_(graph),
        aliases_(aliases),
        compiler_(compiler),
        device_(device),
        edges_(edges_of(graph, aliases)),
        uses_(count_uses(graph)) {}

  void run() && {
    std::vector<bool> is_claimed(graph_.nodes.size());
    attempt("claim nodes", [&] { claim(is_claimed); });
    std::vector<Merger> mergers;
    for (auto& [root, members] : connected_parts(is_claimed)) {
      attempt("compile", [&, &own = members] { mergers.push_back({own, compile(own)}); });
    }
    if (!mergers.empty()) merge_nodes(graph_, std::move(mergers), std::move(edges_));
  }

 private:
  [[nodiscard]] bool is_on_offer(const Node& node) const {
    const auto suits = [&](ValueId id) {
      if (id == absent) return true;
      const Value& value = graph_.values[id];
      const bool is_number = value.constant.defined() && value.is_host_scalar();
      return value.count != 0 && !aliases_.is_written(id) &&
             (value.device == &device_ || is_number);
    };
    return node.op != nullptr && node.device == &device_ && node.detached && !node.writes() &&
           !node.has(TENON_OP_EFFECTS) && std::ranges::all_of(node.inputs, suits) &&
           std::ranges::all_of(node.outputs, suits) && version_for(compiler_, node) != nullptr;
  }

  /// The values that the nodes make and something else needs.
  [[nodiscard]] std::vector<ValueId> outputs_of(const Positions& members) const {
    std::map<ValueId, std::uint32_t> uses_left;
    for (const std::size_t member : members) {
      const Node& node = graph_.nodes[member];
      for (const ValueId input : node.inputs) {
        if (const auto made = uses_left.find(input); made != uses_left.end()) --made->second;
      }
      for (const ValueId output : node.outputs) uses_left.emplace(output, uses_[output]);
    }
    std::vector<ValueId> outputs;
    for (const auto& [value, uses] : uses_left) {
      if (uses != 0) outputs.push_back(value);
    }
    return outputs;
  }

  void claim(std::vector<bool>& is_claimed) const {
    Positions offered;
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (is_on_offer(graph_.nodes[i])) offered.push_back(i);
    }
    if (offered.empty()) return;
    const Part shown = extract(graph_, offered, outputs_of(offered));
    const GraphView view(shown.graph, compiler_);
    std::vector<std::uint8_t> wanted(offered.size());
    check(compiler_.functions.claim(compiler_.functions.state, &view, wanted.data()));
    for (std::size_t i = 0; i < offered.size(); ++i) is_claimed[offered[i]] = wanted[i] != 0;
  }

  [[nodiscard]] std::map<std::size_t, Positions> connected_parts(
      const std::vector<bool>& is_claimed) const {
    Positions levels(is_claimed.size());
    for (const Edge& edge : edges_) {
      const bool leaves = is_claimed[edge.earlier] && !is_claimed[edge.later];
      levels[edge.later] = std::max(levels[edge.later], levels[edge.earlier] + (leaves ? 1 : 0));
    }
    boost::disjoint_sets_with_storage<> sets(is_claimed.size());
    for (const Edge& edge : edges_) {
      if (is_claimed[edge.earlier] && is_claimed[edge.later] &&
          levels[edge.earlier] == levels[edge.later]) {
        sets.union_set(edge.earlier, edge.later);
      }
    }
    std::map<std::size_t, Positions> parts;
    for (std::size_t i = 0; i < is_claimed.size(); ++i) {
      if (is_claimed[i]) parts[sets.find_set(i)].push_back(i);
    }
    return parts;
  }

  [[nodiscard]] Node compile(const Positions& members) const {
    const std::vector<ValueId> outputs = outputs_of(members);
    Part part = extract(graph_, members, outputs);
    Node node;
    node.compiled = std::make_shared<const CompiledPart>(std::move(part.graph), compiler_);
    node.inputs = std::move(part.inputs);
    node.outputs.assign(outputs.begin(), outputs.end());
    node.device = &device_;
    node.detached = true;
    return node;
  }

  template <class Step>
  void attempt(const char* what, const Step& step) const {
    try {
      step();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::declined || compiler_.warned.exchange(true)) return;
      graph_.runtime->raw()->log().warn(
          core::text("{}: its graph compiler failed to {}, and such work runs without it: {}",
                     compiler_.plugin, what, error.what()));
    }
  }

  Graph& graph_;
  const Aliases& aliases_;
  const CompilerRecord& compiler_;
  core::DeviceState& device_;
  std::vector<Edge> edges_;
  std::vector<std::uint32_t> uses_;
};

}  // namespace

bool has_compiler(const Graph& graph) {
  return graph.runtime &&
         std::ranges::any_of(compilers_of(graph), [&](const CompilerRecord* compiler) {
           return !devices_for(*compiler, graph).empty();
         });
}

void partition(Graph& graph, const Overlaps& overlaps) {
  const Aliases aliases(graph, overlaps);
  for (const CompilerRecord* compiler : compilers_of(graph)) {
    for (core::DeviceState* device : devices_for(*compiler, graph)) {
      Offer(graph, aliases, *compiler, *device).run();
    }
  }
}

}  // namespace tenon::graph
