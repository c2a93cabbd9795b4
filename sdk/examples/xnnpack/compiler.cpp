// A graph compiler for the CPU: it hands convolutions, and the ops between them, to XNNPACK.
#include <algorithm>
#include <tenon/plugin.hpp>

#include "part.hpp"

namespace xnnpack {
namespace {

using tenon::GraphNode;
using tenon::GraphValue;

bool is_image(const GraphValue& x) {
  return x.dtype() == tenon::DType::float32 && x.shape().size() == 4;
}

bool is_weight(const GraphValue& x) {
  return x.constant().defined() && x.dtype() == tenon::DType::float32 && is_finite(x.constant());
}

bool is_convolution(const GraphNode& node) {
  return node.op == "conv2d" && is_image(node.inputs[0]) && !node.inputs[0].constant().defined() &&
         is_weight(node.inputs[1]) && (!node.inputs[2].defined() || is_weight(node.inputs[2])) &&
         Windows(node).fit_32_bits();
}

bool is_sum_of_images(const GraphNode& node) {
  return node.op == "add" && node.inputs[0].shape() == node.inputs[1].shape() &&
         std::ranges::all_of(node.inputs, [](const GraphValue& x) {
           return is_image(x) && !x.constant().defined();
         });
}

/// Entering and leaving XNNPACK takes a pass over the data, so cheap ops are wanted only where they
/// follow something that is taken anyway.
std::vector<bool> claim(const tenon::GraphView& graph) {
  std::vector<bool> claimed;
  claimed.reserve(graph.nodes.size());
  std::vector<bool> is_inside(graph.value_count);
  const auto follows = [&](const GraphValue& x) { return x.defined() && is_inside[x.index()]; };
  // XNNPACK merges two clamps in a row, and fails if their ranges do not meet.
  std::vector<bool> is_clamped(graph.value_count);
  for (const GraphNode& node : graph.nodes) {
    const bool clamps = bounds_of(node) && !is_clamped[node.inputs[0].index()];
    is_clamped[node.outputs[0].index()] = clamps;
    claimed.push_back(is_convolution(node) ||
                      (std::ranges::any_of(node.inputs, follows) && is_image(node.outputs[0]) &&
                       (clamps || is_sum_of_images(node))));
    is_inside[node.outputs[0].index()] = claimed.back();
  }
  return claimed;
}

}  // namespace
}  // namespace xnnpack

TENON_PLUGIN("xnnpack", "1.0.0", registry) {
  using namespace xnnpack;
  if (xnn_initialize(nullptr) != xnn_status_success) {
    throw tenon::Error(tenon::ErrorCode::unavailable, "XNNPACK does not run on this processor");
  }
  auto& threads = registry.own<Threads>(
      pthreadpool_create(tenon_thread_count(registry.runtime().raw())), pthreadpool_destroy);
  const auto compile = [&threads](const tenon::GraphView& graph) {
    return compile_part(graph, threads.get());
  };
  tenon::add_compiler(registry, {.device_type = "cpu", .claim = claim, .compile = compile});
}
