// The one thread pool, which the host's backend lends to every plugin.
#include "core/error.hpp"
#include "core/floating_point.hpp"
#include "core/runtime.hpp"
#include "core/thread_state.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

/// The backend whose pool may be entered.
const Backend* pool_of(const TenonRuntime* runtime) {
  const DeviceState* host = runtime != nullptr ? runtime->devices().host : nullptr;
  if (host == nullptr) return nullptr;
  const Backend& backend = host->backend();
  if (fork_generation() != 0 && backend.survives_fork == 0) return nullptr;
  return backend.parallel_for != nullptr && backend.thread_count > 1 ? &backend : nullptr;
}

struct Loop {
  TenonRangeFunction body;
  void* state;
  /// The body must behave the same on whichever thread it runs.
  ThreadState caller = thread_state;

  static TenonError* run(void* self, std::int64_t begin, std::int64_t end) {
    const Loop& loop = *static_cast<Loop*>(self);
    ThreadState& own = thread_state;
    const FloatingPointScope scope;
    const Override recording(own.grad_enabled, loop.caller.grad_enabled);
    const Override depth(own.op_depth, loop.caller.op_depth);
    const Override streams(own.entered_stream, loop.caller.entered_stream);
    return loop.body(loop.state, begin, end);
  }
};

}  // namespace

TenonError* tenon_parallel_for(TenonRuntime* runtime, int64_t count, int64_t grain,
                               TenonRangeFunction body, void* state) {
  if (body == nullptr) return tenon_error_new(TENON_ERROR_INVALID_ARGUMENT, "body is null");
  if (count <= 0) return nullptr;
  Loop loop{body, state};
  grain = std::max<std::int64_t>(grain, 1);
  const Backend* pool = count > grain ? pool_of(runtime) : nullptr;
  if (pool == nullptr) return Loop::run(&loop, 0, count);
  return pool->parallel_for(pool->state, count, grain, Loop::run, &loop);
}

int32_t tenon_thread_count(TenonRuntime* runtime) {
  const Backend* pool = pool_of(runtime);
  return pool != nullptr ? static_cast<std::int32_t>(pool->thread_count) : 1;
}
