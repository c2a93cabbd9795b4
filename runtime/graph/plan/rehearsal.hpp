// Lets backends that compile their kernels see a plan's steps before it first runs.
#pragma once

#include "graph/plan/schedule.hpp"

namespace tenon::graph {

/// See `rehearse` in TenonBackend. It changes no tensor, and leaves every error to the run.
void rehearse(TenonRuntime& runtime, const Schedule& schedule, dispatch::TensorSpan inputs);

}  // namespace tenon::graph
