// The passes that remove work and free memory, and the order of all passes.
#include "graph/passes.hpp"

#include <numeric>
#include <ranges>
#include <string>
#include <unordered_map>

#include "core/floating_point.hpp"
#include "graph/interpreter.hpp"

namespace tenon::graph {
namespace {

using namespace core;

/// Bytes that are equal just if the things that were added are.
class Fingerprint {
 public:
  template <class T>
  Fingerprint& add(const T& thing) {
    return add(&thing, 1);
  }
  template <class T>
  Fingerprint& add(const T* things, std::size_t count) {
    bytes_.append(reinterpret_cast<const char*>(&count), sizeof(count));
    if (count != 0) bytes_.append(reinterpret_cast<const char*>(things), count * sizeof(T));
    return *this;
  }
  Fingerprint& add(const TenonValue& value) {
    const std::span bytes = dispatch::bytes_of(value);
    return add(value.kind).add(bytes.data(), bytes.size());
  }

  [[nodiscard]] std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

std::string fingerprint(const Node& node) {
  Fingerprint print;
  print.add(node.op->id).add(node.detached).add(node.inputs.data(), node.inputs.size());
  for (const TenonValue& value : node.attribute_values()) print.add(value);
  return print.take();
}

std::string fingerprint_of_number(const Value& value) {
  const auto* bytes = static_cast<const char*>(value.constant.raw()->data);
  return Fingerprint().add(value.dtype).add(bytes, size_of(value.dtype)).take();
}

/// Gives the outputs of a fused node the memory of inputs that end there, where the forms agree.
void match_buffers(const Graph& graph, Node& node) {
  ValueIds spare;
  for (const ValueId id : node.releases) {
    if (std::ranges::count(node.inputs, id) != 0) spare.push_back(id);
  }
  node.reuses.assign(node.outputs.size(), absent);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const Value& output = graph.values[node.outputs[i]];
    const auto match = std::ranges::find_if(spare, [&](ValueId id) {
      const Value& input = graph.values[id];
      return input.dtype == output.dtype && input.device == output.device &&
             input.sizes == output.sizes;
    });
    if (match == spare.end()) continue;
    node.reuses[i] = *match;
    spare.erase(match);
  }
}

}  // namespace

void remove_dead(Graph& graph) {
  std::vector<std::uint32_t> uses = count_uses(graph);
  std::vector<Node> live;
  for (; !graph.nodes.empty(); graph.nodes.pop_back()) {
    Node& node = graph.nodes.back();
    if (node.has(TENON_OP_EFFECTS) ||
        std::ranges::any_of(node.outputs, [&](ValueId id) { return uses[id] != 0; })) {
      live.push_back(std::move(node));
      continue;
    }
    for (const ValueId input : node.inputs) {
      if (input != absent) --uses[input];
    }
  }
  std::ranges::reverse(live);
  graph.nodes = std::move(live);
  for (std::size_t id = 0; id < uses.size(); ++id) {
    if (uses[id] == 0) graph.values[id].constant = {};
  }
}

void merge_repeats(Graph& graph) {
  std::vector<ValueId> first(graph.values.size());
  std::iota(first.begin(), first.end(), 0);
  std::unordered_map<std::string, ValueId> numbers;
  for (ValueId& id : first) {
    const Value& value = graph.values[id];
    if (value.constant.defined() && value.is_host_scalar()) {
      id = numbers.try_emplace(fingerprint_of_number(value), id).first->second;
    }
  }
  std::unordered_map<std::string, std::size_t> calls;
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (ValueId& input : node.inputs) {
      if (input != absent) input = first[input];
    }
    const std::size_t earliest =
        node.has(TENON_OP_EFFECTS)
            ? graph.nodes.size()
            : calls.try_emplace(fingerprint(node), graph.nodes.size()).first->second;
    if (earliest == graph.nodes.size()) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      first[node.outputs[i]] = graph.nodes[earliest].outputs[i];
    }
  }
  for (ValueId& output : graph.outputs) output = first[output];
}

void fold_constants(Graph& graph) {
  // A larger one is better computed where it is needed than kept and read.
  constexpr std::int64_t most_elements = 64 << 10;
  std::vector<bool> is_known(graph.values.size());
  for (std::size_t id = 0; id < is_known.size(); ++id) {
    is_known[id] = graph.values[id].constant.defined();
  }
  std::vector<std::size_t> folded;
  std::vector<Node> rest;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const auto is_ready = [&](ValueId id) { return id == absent || is_known[id]; };
    const auto is_small = [&](ValueId id) { return graph.values[id].count <= most_elements; };
    if (!node.has(TENON_OP_EFFECTS) && std::ranges::all_of(node.inputs, is_ready) &&
        std::ranges::all_of(node.outputs, is_small)) {
      folded.push_back(i);
      for (const ValueId output : node.outputs) is_known[output] = true;
    } else {
      rest.push_back(std::move(graph.nodes[i]));
    }
  }

  std::swap(graph.nodes, rest);
  const std::vector<std::uint32_t> uses = count_uses(graph);
  std::swap(graph.nodes, rest);
  std::vector<ValueId> wanted;
  for (const std::size_t i : folded) {
    std::ranges::copy_if(graph.nodes[i].outputs, std::back_inserter(wanted),
                         [&](ValueId id) { return uses[id] != 0; });
  }
  Graph known = extract(graph, folded, wanted).graph;
  graph.nodes = std::move(rest);
  plan_buffers(known);
  for (std::size_t i = 0; const Tensor& constant : interpret(known, {})) {
    graph.values[wanted[i++]].set_constant(constant);
  }
}

void plan_buffers(Graph& graph) {
  std::vector<bool> is_needed(graph.values.size());
  for (const ValueId id : graph.inputs) is_needed[id] = true;
  for (const ValueId id : graph.outputs) is_needed[id] = true;
  for (Node& node : std::views::reverse(graph.nodes)) {
    node.releases.clear();
    for (const ValueIds* ids : {&node.outputs, &node.inputs}) {
      for (const ValueId id : *ids) {
        if (id == absent || is_needed[id] || graph.values[id].constant.defined()) continue;
        is_needed[id] = true;
        node.releases.push_back(id);
      }
    }
    if (node.body != nullptr && node.detached) match_buffers(graph, node);
  }
}

Graph optimize(Graph graph, const Needs& needs) {
  const FloatingPointScope floating_point;
  const Override for_real(thread_state.tracer, static_cast<Tracer*>(nullptr));
  const auto inside = enter_op();
  remove_dead(graph);
  inline_definitions(graph, needs);
  remove_dead(graph);
  merge_repeats(graph);
  fold_constants(graph);
  remove_dead(graph);
  fuse(graph);
  plan_buffers(graph);
  return graph;
}

}  // namespace tenon::graph
