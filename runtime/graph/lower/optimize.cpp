// The order of all passes.
#include "core/floating_point.hpp"
#include "graph/lower/passes.hpp"
#include "graph/partition/partition.hpp"
#include "graph/simplify/passes.hpp"

namespace tenon::graph {
namespace {

void merge_and_fold(Graph& graph, const Overlaps& overlaps) {
  const Aliases aliases(graph, overlaps);
  merge_repeats(graph, aliases);
  fold_constants(graph, aliases);
  remove_dead(graph);
}

}  // namespace

Graph optimize(Graph graph, const Needs& needs, const Overlaps& overlaps) {
  const core::FloatingPointScope floating_point;
  const core::Override for_real(core::thread_state.tracer, static_cast<Tracer*>(nullptr));
  const auto inside = core::enter_op();
  remove_dead(graph);
  detach_unreached(graph);
  if (has_compiler(graph)) {
    settle_gradients(graph, needs);
    merge_and_fold(graph, overlaps);
    partition(graph, overlaps);
  }
  inline_definitions(graph, needs);
  remove_dead(graph);
  rename_private_writes(graph, overlaps);
  remove_dead(graph);
  merge_and_fold(graph, overlaps);
  compute_into_targets(graph);
  fuse(graph, overlaps);
  remove_dead(graph);
  approach_epilogues(graph);
  return graph;
}

}  // namespace tenon::graph
