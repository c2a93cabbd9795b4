// Which values a graph's nodes need, and an order in which they can run.
#include "import/order.hpp"

#include <unordered_map>
#include <unordered_set>

#include "errors.hpp"

namespace tenon::onnx {
namespace {

std::vector<Text> names_read(const NodeMessage& node) {
  std::vector<Text> names = node.inputs;
  for (const AttributeMessage& attribute : node.attributes) {
    if (attribute.graph == nullptr) continue;
    for (const Text name : outer_names(*attribute.graph)) names.push_back(name);
  }
  return names;
}

}  // namespace

std::vector<Text> outer_names(const GraphMessage& graph) {
  std::unordered_set<Text> known{Text()};
  for (const ValueMessage& input : graph.inputs) known.insert(input.name);
  for (const TensorMessage& tensor : graph.initializers) known.insert(tensor.name);
  for (const NodeMessage& node : graph.nodes)
    known.insert(node.outputs.begin(), node.outputs.end());
  std::vector<Text> outer;
  const auto read = [&](Text name) {
    if (known.insert(name).second) outer.push_back(name);
  };
  for (const NodeMessage& node : graph.nodes) {
    for (const Text name : names_read(node)) read(name);
  }
  for (const ValueMessage& output : graph.outputs) read(output.name);
  return outer;
}

std::vector<const NodeMessage*> ordered_nodes(const GraphMessage& graph) {
  std::unordered_map<Text, std::size_t> producers;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const Text name : graph.nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second)
        fail("two nodes give the value " + quoted(name));
    }
  }
  enum class Mark : std::uint8_t { unseen, waiting, placed };
  std::vector<Mark> marks(graph.nodes.size());
  std::vector<const NodeMessage*> order;
  // Each node that waits, with the names that it has yet to look at.
  std::vector<std::pair<std::size_t, std::vector<Text>>> stack;
  const auto visit = [&](std::size_t node) {
    if (marks[node] != Mark::unseen) return;
    marks[node] = Mark::waiting;
    stack.emplace_back(node, names_read(graph.nodes[node]));
  };
  for (std::size_t first = 0; first < graph.nodes.size(); ++first) {
    for (visit(first); !stack.empty();) {
      auto& [node, names] = stack.back();
      if (names.empty()) {
        marks[node] = Mark::placed;
        order.push_back(&graph.nodes[node]);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(names.back());
      names.pop_back();
      if (producer == producers.end()) continue;
      if (marks[producer->second] == Mark::waiting)
        fail("the graph has a cycle through the value " + quoted(producer->first));
      visit(producer->second);
    }
  }
  return order;
}

}  // namespace tenon::onnx
