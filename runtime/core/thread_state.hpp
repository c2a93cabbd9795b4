// The little that the library keeps for each thread.
#pragma once

#include <tenon/c/base.h>

#include <atomic>
#include <cstdint>
#include <utility>

struct TenonRuntime;

namespace tenon::graph {
class Tracer;
struct RegionLog;
}  // namespace tenon::graph

namespace tenon::core {

class History;
struct EnteredStream;

/// It has no destructor, so it also serves a host's globals at exit.
struct ThreadState {
  bool grad_enabled = true;
  /// How many ops' code the thread is inside. There, disabled dtypes are allowed.
  int op_depth = 0;
  /// Set when elements that need a gradient are reached in a way that is not recorded.
  bool bypassed_recording = false;
  /// Set while a function runs whose derivative a transform is about to take.
  bool is_differentiated = false;
  /// Set while a function is being captured.
  graph::Tracer* tracer = nullptr;
  /// Set while a model runs to show its parts.
  graph::RegionLog* region_log = nullptr;
  /// Where the host asks for this thread's plans to stop.
  const std::uint8_t* stop_flag = nullptr;
  /// Set while a plan's steps are rehearsed, and so do no work.
  bool rehearses = false;
  EnteredStream* entered_stream = nullptr;
  /// See `thread_number`. It is zero until that is called.
  std::uint64_t number = 0;
  /// The runtime in which the thread is starting a plugin that had waited.
  const TenonRuntime* waking = nullptr;
  /// Histories that wait for the one being destroyed; see `release`.
  History* dying = nullptr;
  bool destroying = false;
};

inline constinit thread_local ThreadState thread_state;

/// From 1, in the order in which threads first ask. No other thread ever gets it.
inline std::uint64_t thread_number() noexcept {
  static constinit std::atomic<std::uint64_t> count = 0;
  if (thread_state.number == 0) thread_state.number = ++count;
  return thread_state.number;
}

/// Gives a variable a value until the scope ends.
template <class T>
class Override {
 public:
  Override(T& variable, T value) noexcept
      : variable_(variable), before_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

/// Counts the thread as inside one more op until the scope ends.
inline Override<int> enter_op() noexcept {
  return {thread_state.op_depth, thread_state.op_depth + 1};
}

}  // namespace tenon::core
