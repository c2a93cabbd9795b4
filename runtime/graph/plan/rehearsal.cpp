// Lets backends that compile their kernels see a plan's steps before it first runs.
#include "graph/plan/rehearsal.hpp"

#include "core/error.hpp"
#include "dispatch/copy.hpp"
#include "graph/plan/workspace.hpp"

namespace tenon::graph {
namespace {

using namespace core;
using dispatch::TensorSpan;

/// A step that needs the result of a plain call is left out, as that has no known layout. So is one
/// that might have another plugin write into the caller's tensors.
void rehearse_step(TenonRuntime& runtime, const Backend& backend, const Step& step,
                   Workspace& tensors) {
  const auto is_missing = [&](SlotId id) { return id != absent && tensors[id] == nullptr; };
  for (const SlotIds* ids : {&step.inputs, &step.epilogue_operands}) {
    if (std::ranges::any_of(*ids, is_missing)) return;
  }
  if (step.kind == Step::Kind::view) return tensors.hold_view(step);
  if (&step.node->device->backend() != &backend || std::ranges::any_of(step.outputs, is_missing)) {
    return;
  }
  const Workspace::Operands operands = tensors.operands_of(step);
  const bool writes = step.node->writes();
  if (step.kind == Step::Kind::program && !(writes && step.program->reduces())) {
    step.program->run(operands.inputs, operands.outputs);
  } else if (step.kind == Step::Kind::kernel && step.choice.kernel->plugin == backend.plugin) {
    tenon_error_free(tensors.call_kernel(runtime, step, operands));
  } else if (step.kind == Step::Kind::copy && !writes) {
    TensorState& source = state(operands.inputs.front());
    TensorState& target = state(operands.outputs.front());
    if (source.place == target.place) dispatch::copy(target, source);
  }
}

}  // namespace

void rehearse(TenonRuntime& runtime, const Schedule& schedule, TensorSpan inputs) {
  std::vector<const Backend*> backends;
  for (const Step& step : schedule.steps) {
    const Backend* const backend = &step.node->device->backend();
    if (backend->rehearse != nullptr && std::ranges::count(backends, backend) == 0) {
      backends.push_back(backend);
    }
  }
  for (const Backend* backend : backends) {
    auto body = [&] {
      const Override rehearsing(thread_state.rehearses, true);
      const Override off(thread_state.grad_enabled, false);
      Workspace tensors(schedule);
      tensors.start(runtime, inputs);
      for (const Step& step : schedule.steps) {
        tensors.before(runtime, step);
        rehearse_step(runtime, *backend, step, tensors);
        tensors.after(step);
      }
    };
    const auto run = [](void* own) { return guard(*static_cast<decltype(body)*>(own)); };
    tenon_error_free(backend->rehearse(backend->state, run, &body));
  }
}

}  // namespace tenon::graph
