// Which defined ops go to the host at once, because their pieces would go there one by one.
#include "graph/lower/fallback.hpp"

#include <boost/container_hash/hash.hpp>

#include "dispatch/copy.hpp"
#include "graph/ir/kernels.hpp"
#include "graph/lower/definitions.hpp"

namespace tenon::graph {
namespace {

using dispatch::Dispatcher;
using dispatch::RoundTrips;

/// One round trip is what the whole op would take too, so it is worth it from here on.
constexpr int too_many_trips = 2;

/// A definition with effects must not run just to be looked at.
bool may_fall_back_whole(const TenonRuntime& runtime, const dispatch::OpRecord& op,
                         const core::DeviceState& device) {
  return !device.is_host() && !op.has(TENON_OP_VIEW | TENON_OP_CAST | TENON_OP_EFFECTS) &&
         runtime.settings().fallback != core::Fallback::error;
}

std::size_t hash_of_call(const Graph& graph, const Node& node) {
  std::size_t hash = 0;
  // A plugin that is loaded later may bring more kernels.
  const void* const tables = &Dispatcher::of(graph.runtime->raw()).tables();
  for (const void* part : std::initializer_list<const void*>{tables, node.op, node.device}) {
    boost::hash_combine(hash, reinterpret_cast<std::uintptr_t>(part));
  }
  for (const ValueId id : node.inputs) {
    boost::hash_combine(hash, id != absent ? static_cast<int>(graph.values[id].dtype) : -1);
    if (id == absent) continue;
    boost::hash_range(hash, graph.values[id].sizes.begin(), graph.values[id].sizes.end());
  }
  for (const TenonValue& value : node.attribute_values()) {
    const std::span bytes = dispatch::bytes_of(value);
    boost::hash_combine(hash, std::hash<std::string_view>()(
                                  {reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  }
  return hash;
}

bool converts_by_itself(const Graph& graph, const Node& node, DType to, DType from) {
  return dispatch::converts_within(*graph.runtime->raw(), *node.device, to, from);
}

RoundTrips trips_of_definition(const Graph& graph, const Node& node);

RoundTrips trips_of_piece(const Graph& graph, const Node& node) {
  if (node.device->is_host() || node.has(TENON_OP_VIEW)) return {};
  if (converts(node)) {
    // A definition that could not be traced to its end may use values that no node has made.
    if (node.inputs.front() == absent) return {};
    const Value& from = graph.values[node.inputs.front()];
    const Value& to = graph.values[node.outputs.front()];
    const bool stays = from.dtype == to.dtype || to.device != from.device ||
                       converts_by_itself(graph, node, to.dtype, from.dtype);
    return {stays ? 0 : 1};
  }
  if (first_choice(graph, node) != nullptr) {
    Node on_host = node;
    on_host.device = &graph.runtime->raw()->host();
    return {0, !node.op->is_defined() && first_choice(graph, on_host) == nullptr};
  }
  if (!node.op->is_defined()) return {1};
  if (node.has(TENON_OP_EFFECTS)) return {};
  const RoundTrips pieces = trips_of_definition(graph, node);
  return pieces.needs_device ? pieces : RoundTrips{std::min(pieces.count, 1)};
}

bool is_built_in(const dispatch::OpRecord& op) { return op.plugin == "tenon"; }

/// Whether a definition computes new tensors from its inputs alone, on their device. Any other
/// might name a device, or rely on the default one, and so mean something else on the host.
bool is_movable(const Definition& definition, const core::DeviceState* device) {
  const Graph& graph = definition.graph;
  std::vector<bool> views_input(graph.values.size());
  for (const ValueId id : graph.inputs) views_input[id] = true;
  const auto is_there = [&](ValueId id) {
    return id != absent && graph.values[id].device == device;
  };
  const auto is_made_there = [&](const Value& x) {
    return x.device == device && x.constant.defined();
  };
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.inputs, is_there) || !std::ranges::all_of(node.outputs, is_there))
      return false;
    if (!node.has(TENON_OP_VIEW | TENON_OP_CAST) || node.inputs.front() == absent) continue;
    for (const ValueId id : node.outputs) views_input[id] = views_input[node.inputs.front()];
  }
  return !graph.outputs.empty() && std::ranges::none_of(graph.values, is_made_there) &&
         std::ranges::all_of(graph.outputs,
                             [&](ValueId id) { return is_there(id) && !views_input[id]; });
}

RoundTrips trips_of_definition(const Graph& graph, const Node& node) {
  // A definition that calls its own op fails when it runs.
  constexpr int deepest = 24;
  if (core::thread_state.op_depth >= deepest) return {};
  return Dispatcher::of(graph.runtime->raw()).round_trips().get(hash_of_call(graph, node), [&] {
    const auto inside = core::enter_op();
    RoundTrips all;
    const std::optional<Definition> definition = definition_of(graph, node);
    if (!definition) return all;
    all.needs_device = definition->untraced.is_tied_to_device ||
                       (!is_built_in(*node.op) && !is_movable(*definition, node.device));
    for (const Node& piece : definition->graph.nodes) {
      const RoundTrips own = trips_of_piece(definition->graph, piece);
      all = {all.count + own.count, all.needs_device || own.needs_device};
    }
    // Without a handler of its own, a device sends each write in place through the host.
    if (definition->untraced.writes && node.dtype &&
        !converts_by_itself(graph, node, *node.dtype, *node.dtype)) {
      all.count += too_many_trips;
    }
    return all;
  });
}

}  // namespace

bool falls_back_whole(const Graph& graph, const Node& node) {
  if (!may_fall_back_whole(*graph.runtime->raw(), *node.op, *node.device)) return false;
  const RoundTrips trips = trips_of_definition(graph, node);
  return trips.count >= too_many_trips && !trips.needs_device;
}

bool falls_back_whole(const dispatch::Call& call) {
  if (!may_fall_back_whole(call.runtime(), call.op(), call.device())) return false;
  Graph graph;
  graph.runtime = Runtime::share(&call.runtime());
  Node node = node_of(call);
  for (TenonTensor* input : call.inputs()) {
    node.inputs.push_back(input != nullptr ? graph.add(Value(core::state(input))) : absent);
  }
  // A plugin's definition may make a table at its first call and keep it, so that call is real.
  if (!is_built_in(call.op())) {
    bool is_first = false;
    call.runtime().round_trips().get(~hash_of_call(graph, node), [&] {
      is_first = true;
      return RoundTrips();
    });
    if (is_first) return false;
  }
  return falls_back_whole(graph, node);
}

}  // namespace tenon::graph
