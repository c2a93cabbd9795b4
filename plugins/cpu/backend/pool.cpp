// All of the plugin's use of oneTBB.
#include "backend/pool.hpp"

#include <oneapi/tbb/cache_aligned_allocator.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <vector>

#include "backend/helper.hpp"
#include "backend/job.hpp"

namespace tenon::cpu {
namespace {

/// How many of `wanted` more threads the system allows. oneTBB's workers start one another, and
/// one that fails to ends the process, so oneTBB must not be asked for more.
int startable_threads(int wanted) {
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::scoped_lock closed(gate);
  try {
    while (std::ssize(threads) < wanted) {
      threads.emplace_back([&gate] { const std::scoped_lock passing(gate); });
    }
  } catch (const std::system_error&) {
    return static_cast<int>(threads.size());
  }
  return wanted;
}

}  // namespace

struct Pool::Team {
  explicit Team(int workers) : arena(workers + 1), helpers(workers) {
    // A helper's task may outlive the pool, so it owns the helper too, and both come from oneTBB.
    for (auto& helper : helpers) {
      helper = std::allocate_shared<Helper>(tbb::cache_aligned_allocator<Helper>());
    }
  }

  /// Offers the first of `shares` to the helpers that no other loop has, in the same order each
  /// time. Returns the shares that are left.
  std::span<Job::Share> recruit(std::span<Job::Share> shares) noexcept {
    for (const std::shared_ptr<Helper>& helper : helpers) {
      if (shares.empty() || has_failed) break;
      shares.front().helper = helper.get();
      const Helper::Answer answer = helper->offer(shares.front());
      if (answer == Helper::Answer::busy) continue;
      shares = shares.subspan(1);
      try {
        if (answer == Helper::Answer::needs_thread) arena.enqueue([helper] { helper->serve(); });
      } catch (const std::exception&) {
        has_failed = true;
      }
    }
    return shares;
  }

  tbb::task_arena arena;
  std::vector<std::shared_ptr<Helper>> helpers;
  std::atomic<bool> has_failed = false;
  /// Counts the loops that have several pieces in a share.
  std::atomic<unsigned> long_loops = 0;
};

Pool::Pool(int thread_count) : thread_count_(thread_count) {}

Pool::~Pool() = default;

Pool::Team* Pool::team() {
  std::call_once(started_, [this] {
    // The host may have lowered oneTBB's limit, and asking for more would print a warning.
    const auto limit = static_cast<int>(
        tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
    const int workers = startable_threads(std::min(thread_count_, limit) - 1);
    if (workers > 0) team_ = std::make_unique<Team>(workers);
  });
  return team_.get();
}

TenonError* Pool::parallel_for(std::int64_t count, std::int64_t grain, TenonRangeFunction body,
                               void* state) {
  const std::int64_t grains = count / std::max<std::int64_t>(grain, 1);
  Team* const workers = grains > 1 ? team() : nullptr;
  if (workers == nullptr) return body(state, 0, count);

  // Several pieces in a share even out a thread that starts late or is interrupted. And if every
  // other loop takes them backwards, each starts with the data that the last one left in the cache.
  const std::int64_t shares = std::min(grains, std::ssize(workers->helpers) + 1);
  const std::int64_t pieces = std::clamp<std::int64_t>(grains / shares / 4, 1, 32);
  Job job(count, {shares, pieces, pieces > 1 && workers->long_loops++ % 2 == 1}, body, state);

  // A thread works only on the job that it was given. So one that waits in a nested call takes up
  // no piece of an outer one, which could need a lock that it holds, and would deepen its stack.
  const std::span others = job.shares().subspan(1);
  std::span unoffered = workers->recruit(others);
  job.work(job.shares().front(), [&] { unoffered = workers->recruit(unoffered); });
  for (Job::Share& share : others.first(others.size() - unoffered.size())) {
    share.helper->withdraw(share);
  }
  return job.error();
}

}  // namespace tenon::cpu
