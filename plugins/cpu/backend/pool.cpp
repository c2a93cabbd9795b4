// The threads of one runtime.
#include "backend/pool.hpp"

#include <algorithm>
#include <system_error>
#include <thread>
#include <vector>

#include "backend/helper.hpp"
#include "backend/job.hpp"
#include "backend/workers.hpp"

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
  explicit Team(int size) : workers(size), helpers(size) {
    std::ranges::generate(helpers, Workers::make_helper);
  }

  /// Offers the first of `shares` to the helpers that no other loop has, in the same order each
  /// time. Returns the shares that are left.
  std::span<Job::Share> recruit(std::span<Job::Share> shares) noexcept {
    for (const std::shared_ptr<Helper>& helper : helpers) {
      if (shares.empty() || has_failed) break;
      shares.front().helper = helper.get();
      const Helper::Answer answer = helper->offer(shares.front(), most_waiting);
      if (answer == Helper::Answer::busy) continue;
      shares = shares.subspan(1);
      try {
        if (answer == Helper::Answer::needs_thread) workers.start(helper);
      } catch (const std::exception&) {
        has_failed = true;
      }
    }
    return shares;
  }

  Workers workers;
  std::vector<std::shared_ptr<Helper>> helpers;
  /// oneTBB keeps an ended pool's arena until a worker has got round to its tasks. Without a bound,
  /// short-lived runtimes on a busy machine would leave them faster than that.
  int most_waiting = 16 * Workers::thread_limit();
  std::atomic<bool> has_failed = false;
  /// Counts the loops that have several pieces in a share.
  std::atomic<unsigned> long_loops = 0;
};

Pool::Pool(int thread_count) : thread_count_(thread_count) {}

Pool::~Pool() = default;

Pool::Team* Pool::team() {
  std::call_once(started_, [this] {
    // Asking oneTBB for more than its limit would print a warning.
    const int workers = startable_threads(std::min(thread_count_, Workers::thread_limit()) - 1);
    if (workers > 0) team_ = std::make_unique<Team>(workers);
  });
  return team_.get();
}

TenonError* Pool::parallel_for(std::int64_t count, std::int64_t grain, TenonRangeFunction body,
                               void* state) {
  const std::int64_t grains = count / std::max<std::int64_t>(grain, 1);
  Team* const crew = grains > 1 ? team() : nullptr;
  if (crew == nullptr) return body(state, 0, count);

  // Several pieces in a share even out a thread that starts late or is interrupted. And if every
  // other loop takes them backwards, each starts with the data that the last one left in the cache.
  const std::int64_t shares = std::min(grains, std::ssize(crew->helpers) + 1);
  const std::int64_t pieces = std::clamp<std::int64_t>(grains / shares / 4, 1, 32);
  Job job(count, {shares, pieces, pieces > 1 && crew->long_loops++ % 2 == 1}, body, state);

  // A thread works only on the job that it was given. So one that waits in a nested call takes up
  // no piece of an outer one, which could need a lock that it holds, and would deepen its stack.
  const std::span others = job.shares().subspan(1);
  std::span unoffered = crew->recruit(others);
  job.work(job.shares().front(), [&] { unoffered = crew->recruit(unoffered); });
  for (Job::Share& share : others.first(others.size() - unoffered.size())) {
    share.helper->withdraw(share);
  }
  return job.error();
}

}  // namespace tenon::cpu
