// A graph without sizes: how it is built, and how a run goes from region to region.
#include "graph/dynamic/dynamic_graph.hpp"

#include <ranges>
#include <tenon/ops/conversion.hpp>

#include "core/error.hpp"
#include "dispatch/copy.hpp"
#include "graph/plan/stopping.hpp"

using namespace tenon;
using namespace tenon::core;
using graph::check_not_stopped;
namespace dynamic = graph::dynamic;

TenonValueId TenonDynamicGraph::add_values(std::size_t count) {
  constexpr std::size_t most_values = 10'000'000;
  if (is_finished_) fail(ErrorCode::invalid_argument, "the graph is finished already");
  const std::size_t first = graph_.values.size();
  if (count > most_values - first) {
    fail(ErrorCode::out_of_range, "the graph has more values than the limit of {}", most_values);
  }
  graph_.values.resize(first + count);
  return static_cast<Id>(first);
}

void TenonDynamicGraph::check_known(std::span<const Id> ids) const {
  for (const Id id : ids) {
    if (id >= graph_.values.size()) fail(ErrorCode::invalid_argument, "there is no value {}", id);
  }
}

TenonValueId TenonDynamicGraph::add_input() {
  if (!graph_.nodes.empty()) fail(ErrorCode::invalid_argument, "inputs must come before nodes");
  return graph_.inputs.emplace_back(add_values(1));
}

Tensor TenonDynamicGraph::as_constant(const Tensor& tensor) const {
  const auto inside = enter_op();
  const DeviceState& place =
      tensor.size() <= dynamic::most_on_host ? runtime_.raw()->host() : device_;
  return frozen_alias(state(tensor.to(place.name())));
}

TenonValueId TenonDynamicGraph::add_tensor(const Tensor& tensor) {
  dispatch::check_runtime(state(tensor), runtime_.raw());
  const Id id = add_values(1);
  graph_.values[id].own = state(tensor).is_constant() ? as_constant(tensor) : tensor;
  return id;
}

TenonValueId TenonDynamicGraph::add_node(const TenonNode& given) {
  const auto inputs = required_array(given.inputs, given.input_count, "a node's inputs");
  check_known(inputs);
  if (given.run == nullptr) fail(ErrorCode::invalid_argument, "a node's function is null");
  dynamic::Node node{std::string(required_text(given.kind, "a node's kind")),
                     given.name != nullptr ? given.name : "",
                     {inputs.begin(), inputs.end()},
                     0,
                     given.output_count,
                     given.run,
                     given.state};
  const Id first = node.first_output = add_values(given.output_count);
  if ((given.flags & TENON_NODE_NEVER_FOLDED) != 0 || !fold(node)) {
    graph_.nodes.push_back(std::move(node));
  }
  return first;
}

bool TenonDynamicGraph::fold(const dynamic::Node& node) {
  for (const Id id : node.inputs) {
    const std::optional<Item>& own = graph_.values[id].own;
    if (!own) return false;
    if (!own->tensor.defined()) continue;
    // What repeats its elements can be of any size, and so take any time.
    constexpr std::size_t small = 1 << 20;
    const TensorState& input = state(own->tensor);
    if (!input.is_constant() || std::cmp_greater(input.count, input.storage->bytes + small))
      return false;
  }
  Items results;
  try {
    const auto inside = enter_op();
    results = graph_.call(node, {});
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
    // It may lie in a branch that is never taken. Otherwise it fails again when it runs.
    return false;
  }
  for (Id id = node.first_output; Item & result : results) {
    dynamic::for_each_member(result, [&](Tensor& tensor) { tensor = as_constant(tensor); });
    graph_.values[id++].own = std::move(result);
  }
  return true;
}

void TenonDynamicGraph::finish(std::span<const Id> outputs) {
  add_values(0);
  check_known(outputs);
  graph_.outputs.assign(outputs.begin(), outputs.end());
  auto& values = graph_.values;
  for (const Id id : outputs) values[id].end = SIZE_MAX;
  for (dynamic::Node& node : std::views::reverse(graph_.nodes)) {
    const auto results = std::span(values).subspan(node.first_output, node.output_count);
    if (std::ranges::all_of(results, [](const auto& value) { return value.end == 0; })) node = {};
    for (const Id id : node.inputs) values[id].end = std::max<std::size_t>(values[id].end, 1);
  }
  std::erase_if(graph_.nodes, [](const dynamic::Node& node) { return node.run == nullptr; });
  for (std::size_t end = 1; const dynamic::Node& node : graph_.nodes) {
    for (const Id id : node.inputs) values[id].end = std::max(values[id].end, end);
    ++end;
  }
  for (auto& value : values) {
    if (value.end == 0) value.own.reset();
  }
  is_finished_ = true;
}

const dynamic::Nodes& TenonDynamicGraph::nodes() const {
  if (!is_finished_) fail(ErrorCode::invalid_argument, "the graph is not finished");
  return graph_;
}

Items TenonDynamicGraph::run(Items inputs) const {
  if (inputs.size() != nodes().inputs.size()) {
    fail(ErrorCode::invalid_argument, "the graph takes {} inputs, not {}", graph_.inputs.size(),
         inputs.size());
  }
  check_not_stopped(thread_state.stop_flag);
  dynamic::Frame frame;
  for (std::size_t i = 0; const Id id : graph_.inputs) {
    if (graph_.values[id].end != 0) frame.add(id, std::move(inputs[i]));
    ++i;
  }
  if (thread_state.tracer != nullptr) {
    const auto evaluating = thread_state.tracer->evaluate_constants();
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) graph_.run(i, frame);
  } else {
    run_regions(frame);
  }
  Items outputs;
  for (const Id id : graph_.outputs) outputs.push_back(graph_.item(id, frame));
  return outputs;
}

void TenonDynamicGraph::run_regions(dynamic::Frame& frame) const {
  const std::size_t count = graph_.nodes.size();
  for (std::size_t next = 0; next < count; ++next) {
    frame.drop_if([&](Id id) { return graph_.values[id].end <= next; });
    const auto region = regions_.get(dynamic::Region::key_of(next, frame), [&] {
      return std::make_shared<dynamic::Region>(graph_, next, frame);
    });
    next = region->end();
    if (graph::RegionLog* log = thread_state.region_log) {
      const std::pair part(region, next < count ? &graph_.nodes[next] : nullptr);
      if (std::ranges::find(log->parts, part) == log->parts.end()) log->parts.push_back(part);
    }
    region->run(frame);
    if (next == count) return;
    check_not_stopped(thread_state.stop_flag);
    graph_.run(next, frame);
  }
}
