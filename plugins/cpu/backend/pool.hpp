// One runtime's use of the process's helpers.
#pragma once

#include <tenon/c/runtime.h>

#include <atomic>
#include <cstdint>

namespace tenon::cpu {

/// A runtime that stays serial never enters oneTBB. Any number of threads may use it at once, and
/// calls may nest.
class Pool {
 public:
  /// `thread_count` includes the caller.
  explicit Pool(int thread_count) : thread_count_(thread_count) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// As tenon_parallel_for. Where threads cannot be started, the caller does the work.
  TenonError* parallel_for(std::int64_t count, std::int64_t grain, TenonRangeFunction body,
                           void* state);

 private:
  struct Team;

  Team& team();

  int thread_count_;
  std::atomic<Team*> team_ = nullptr;
};

}  // namespace tenon::cpu
