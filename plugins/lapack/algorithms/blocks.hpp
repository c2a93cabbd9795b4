// The schedule of a factorisation that a team computes a block of columns at a time.
//
// Each block is one task, which applies the blocks to its left as they are finished. So there is no
// barrier between steps, and a block stays in one cache. The blocks depend on the size alone, so
// the bits, and whether a borderline matrix fails, are the same at any thread count.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>

#include "algorithms/team.hpp"

namespace tenon::lapack {

/// How many of a matrix's columns are finished.
class Progress {
 public:
  void wait_for(Int count) const {
    for (Int seen = count_; seen < count; seen = count_) count_.wait(seen);
  }
  void reach(Int count) {
    for (Int seen = count_; seen < count && !count_.compare_exchange_weak(seen, count);) {
    }
    count_.notify_all();
  }

 private:
  std::atomic<Int> count_ = 0;
};

/// Wider blocks make faster products, and narrower ones more tasks.
inline Int block_width(Int size) { return std::clamp(size / 256 * 32, 64, 256); }

/// Up to this size the library does better alone.
inline constexpr Int largest_unblocked = 192;

/// Calls `task(start, width, progress)` for each block. If one throws, none is left waiting.
template <class Task>
void factor_in_blocks(const Team& team, Int columns, Int step, const Task& task) {
  Progress progress;
  team.for_each_block(columns, step, [&](Int start, Int width) {
    try {
      task(start, width, progress);
    } catch (...) {
      progress.reach(columns);
      throw;
    }
  });
}

}  // namespace tenon::lapack
