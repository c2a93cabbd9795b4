// Calling the nodes of a dynamic graph.
#include "graph/dynamic/nodes.hpp"

#include "core/error.hpp"
#include "core/escape.hpp"
#include "core/names.hpp"

namespace tenon::graph::dynamic {

Items Nodes::call(const Node& node, const Frame& frame) const {
  try {
    detail::RawItems given;
    for (const Id id : node.inputs) given.add(item(id, frame));
    Items results = given.pass_to(node.run, node.state);
    if (results.size() < node.output_count) {
      core::fail(ErrorCode::format, "it has {} outputs, but its operator gives {}",
                 node.output_count, results.size());
    }
    results.resize(node.output_count);
    for (const Item& result : results) {
      for_each_member(result, [](const Tensor& x) { core::checked_tensor(x.raw(), "an output"); });
    }
    return results;
  } catch (const Error& error) {
    const std::string kind = core::escaped(node.kind);
    core::rethrow_about(node.name.empty() ? kind : kind + ' ' + core::quote(node.name), error);
  }
}

void Nodes::run(std::size_t position, Frame& frame) const {
  const Node& node = nodes[position];
  Id id = node.first_output;
  for (Item& result : call(node, frame)) {
    if (values[id].end > position) frame.add(id, std::move(result));
    ++id;
  }
}

}  // namespace tenon::graph::dynamic
