// Executable: a graph that can be called, and has a plan for each way in which that is done.
#include "graph/plan/executable.hpp"

#include <numeric>

#include "core/floating_point.hpp"
#include "graph/ir/interpreter.hpp"
#include "graph/plan/plan.hpp"

namespace tenon::graph {
namespace {

using namespace core;
using dispatch::Tensors;
using dispatch::TensorSpan;

constexpr std::size_t graphs_kept = 4;
constexpr std::size_t plans_kept = 16;

/// Of whole storages, as each counts its writes for gradients, and by their addresses, as a host
/// may have wrapped the same memory twice.
Overlaps overlaps_of(TensorSpan inputs) {
  struct Range {
    std::pair<const DeviceState*, std::intptr_t> begin;
    std::intptr_t end;
    std::uint32_t input;
  };
  boost::container::small_vector<Range, 16> ranges;
  for (std::uint32_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || state(inputs[i]).storage == nullptr) continue;
    const Storage& storage = *state(inputs[i]).storage;
    const auto address = reinterpret_cast<std::intptr_t>(storage.data);
    ranges.push_back(
        {{storage.device, address}, address + static_cast<std::intptr_t>(storage.bytes), i});
  }
  std::ranges::sort(ranges, {}, &Range::begin);
  Overlaps overlaps;
  for (auto first = ranges.begin(), last = first; first != ranges.end(); first = last) {
    std::intptr_t end = first->end;
    for (++last; last != ranges.end() && last->begin.first == first->begin.first &&
                 last->begin.second < end;
         ++last) {
      end = std::max(end, last->end);
    }
    if (last - first == 1) continue;
    if (overlaps.empty()) {
      overlaps.resize(inputs.size());
      std::iota(overlaps.begin(), overlaps.end(), 0);
    }
    const std::uint32_t least = std::ranges::min_element(first, last, {}, &Range::input)->input;
    for (auto member = first; member != last; ++member) overlaps[member->input] = least;
  }
  return overlaps;
}

}  // namespace

Executable::Executable(Graph graph)
    : graph_(std::move(graph)),
      writes_(graph_.writes()),
      own_bytes_(graph_.footprint()),
      optimized_({graphs_kept}),
      plans_({plans_kept}) {}

Tensors Executable::run(TensorSpan inputs) const {
  if (thread_state.tracer != nullptr || !graph_.runtime) return interpret(graph_, inputs);
  const FloatingPointScope floating_point;
  const auto inside = enter_op();
  const Needs needs = needs_of(inputs);
  const Overlaps overlaps = writes_ ? overlaps_of(inputs) : Overlaps();
  // A plugin that is loaded later may bring better kernels.
  const auto& tables = dispatch::Dispatcher::of(graph_.runtime->raw()).tables();
  Key key{reinterpret_cast<std::intptr_t>(&tables), std::ssize(overlaps)};
  key.insert(key.end(), needs.begin(), needs.end());
  key.insert(key.end(), overlaps.begin(), overlaps.end());
  const auto without_layouts = std::ssize(key);
  for (std::int64_t i = 0; const TenonTensor* input : inputs) {
    ++i;
    if (input == nullptr || (input->flags & TENON_TENSOR_CONTIGUOUS) != 0) continue;
    key.push_back(i);
    key.insert(key.end(), input->strides, input->strides + input->rank);
  }
  const auto make_plan = [&] {
    auto optimized = optimized_.get({key.begin(), key.begin() + without_layouts}, [&] {
      return std::make_shared<Graph>(optimize(graph_, needs, overlaps));
    });
    auto plan = std::make_shared<Plan>(std::move(optimized), inputs, overlaps);
    plan_bytes_ = std::max(plan_bytes_.load(), plan->footprint());
    return plan;
  };
  return plans_.get(key, make_plan)->run(inputs);
}

bool Executable::writes_overlapping(TensorSpan inputs) const {
  const Overlaps overlaps = overlaps_of(inputs);
  if (overlaps.empty()) return false;
  const Aliases aliases(graph_, overlaps);
  for (std::uint32_t i = 0; i < overlaps.size(); ++i) {
    if (overlaps[i] != i && aliases.is_written(graph_.inputs[i])) return true;
  }
  return false;
}

Needs needs_of(TensorSpan inputs) {
  Needs needs;
  for (TenonTensor* input : inputs) {
    needs.push_back(thread_state.grad_enabled && input != nullptr && state(input).requires_grad());
  }
  return needs;
}

}  // namespace tenon::graph
