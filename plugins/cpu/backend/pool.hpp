// The threads of one runtime.
#pragma once

#include <tenon/c/runtime.h>

#include <cstdint>
#include <memory>
#include <mutex>

namespace tenon::cpu {

/// Helpers in a oneTBB arena, which is made on first use, so that a runtime that stays serial never
/// enters oneTBB. Any number of threads may use it at once, and calls may nest.
class Pool {
 public:
  /// `thread_count` includes the caller.
  explicit Pool(int thread_count);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// As tenon_parallel_for. Where threads cannot be started, the caller does the work.
  TenonError* parallel_for(std::int64_t count, std::int64_t grain, TenonRangeFunction body,
                           void* state);

 private:
  struct Team;

  /// Null if no worker can run.
  Team* team();

  int thread_count_;
  std::once_flag started_;
  std::unique_ptr<Team> team_;
};

}  // namespace tenon::cpu
