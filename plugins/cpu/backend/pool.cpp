// One runtime's use of the process's helpers.
#include "backend/pool.hpp"

#include <algorithm>
#include <memory>

#include "backend/crew.hpp"
#include "backend/job.hpp"

namespace tenon::cpu {

struct Pool::Team {
  Team(Crew& own, int thread_count)
      : crew(own),
        helpers(own.helpers()),
        size(std::min<int>(thread_count - 1, static_cast<int>(helpers.size()))),
        spare(size) {}

  /// Offers the first of `shares` to the helpers that no other loop has, in the same order each
  /// time. Returns the shares that are left.
  std::span<Job::Share> recruit(std::span<Job::Share> shares) noexcept {
    bool has_needs = false;
    for (Helper& helper : helpers) {
      if (shares.empty() || spare <= 0) break;
      shares.front().helper = &helper;
      if (spare-- > 0 && helper.offer(shares.front())) {
        has_needs = has_needs || helper.need != Helper::Need::nothing;
        shares = shares.subspan(1);
      } else {
        ++spare;
      }
    }
    if (has_needs) crew.rouse();
    return shares;
  }

  Crew& crew;
  std::span<Helper> helpers;
  /// How many of them all the runtime's loops may have together, and how many more they may take.
  int size;
  std::atomic<int> spare;
  /// Counts the loops that have several pieces in a share.
  std::atomic<unsigned> long_loops = 0;
};

Pool::~Pool() { delete team_.load(); }

Pool::Team& Pool::team() {
  Crew& crew = Crew::get();
  Team* known = team_;
  if (known != nullptr && &known->crew == &crew) [[likely]] {
    return *known;
  }
  // A forked child leaves its parent's as it is.
  auto made = std::make_unique<Team>(crew, thread_count_);
  return team_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

TenonError* Pool::parallel_for(std::int64_t count, std::int64_t grain, TenonRangeFunction body,
                               void* state) {
  const std::int64_t grains = count / std::max<std::int64_t>(grain, 1);
  Team* const own = grains > 1 ? &team() : nullptr;
  if (own == nullptr || own->size == 0) return body(state, 0, count);

  // Several pieces in a share even out a thread that starts late or is interrupted. And if every
  // other loop takes them backwards, each starts with the data that the last one left in the cache.
  const std::int64_t shares = std::min<std::int64_t>(grains, own->size + 1);
  const std::int64_t pieces = std::clamp<std::int64_t>(grains / shares / 4, 1, 32);
  Job job(count, {shares, pieces, pieces > 1 && own->long_loops++ % 2 == 1}, body, state);

  // A thread works only on the job that it was given. So one that waits in a nested call takes up
  // no piece of an outer one, which could need a lock that it holds, and would deepen its stack.
  const std::span others = job.shares().subspan(1);
  std::span unoffered = own->recruit(others);
  job.work(job.shares().front(), [&] { unoffered = own->recruit(unoffered); });
  for (Job::Share& share : others.first(others.size() - unoffered.size())) {
    share.helper->withdraw(share);
    ++own->spare;
  }
  return job.error();
}

}  // namespace tenon::cpu
