// All of the plugin's use of oneTBB.
#include "backend/pool.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace tenon::cpu {
namespace {

/// Several pieces for each thread even out one that starts late or is interrupted. Handing a piece
/// over takes about a microsecond, so short loops have one for each.
std::int64_t piece_count(std::int64_t grains, std::int64_t threads) {
  if (grains <= threads) return grains;
  return threads * std::clamp<std::int64_t>(grains / threads / 8, 1, 8);
}

/// A range cut into equal pieces, each of which runs once, however often it is asked for.
class Job {
 public:
  Job(std::int64_t count, std::int64_t pieces, TenonRangeFunction body, void* state)
      : count_(count), body_(body), state_(state), done_(static_cast<std::size_t>(pieces)) {}

  [[nodiscard]] std::int64_t pieces() const { return std::ssize(done_); }
  [[nodiscard]] TenonError* error() const { return error_; }

  void run(std::int64_t first, std::int64_t last) noexcept {
    for (std::int64_t piece = first; piece < last && error_ == nullptr; ++piece) {
      if (std::exchange(done_[static_cast<std::size_t>(piece)], 1) != 0) continue;
      if (TenonError* error = body_(state_, start(piece), start(piece + 1))) {
        TenonError* none = nullptr;
        if (!error_.compare_exchange_strong(none, error)) tenon_error_free(error);
      }
    }
  }

 private:
  [[nodiscard]] std::int64_t start(std::int64_t piece) const {
    return count_ / pieces() * piece + std::min(piece, count_ % pieces());
  }

  std::int64_t count_;
  TenonRangeFunction body_;
  void* state_;
  std::vector<std::uint8_t> done_;
  std::atomic<TenonError*> error_ = nullptr;
};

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

struct Pool::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

Pool::Pool(int thread_count) : thread_count_(thread_count) {}

Pool::~Pool() = default;

Pool::Arena* Pool::arena() {
  std::call_once(started_, [this] {
    // The host may have lowered oneTBB's limit, and asking for more would print a warning.
    const auto limit = static_cast<int>(
        tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
    const int workers = startable_threads(std::min(thread_count_, limit) - 1);
    if (workers > 0) arena_ = std::make_unique<Arena>(workers + 1);
  });
  return failed_ ? nullptr : arena_.get();
}

TenonError* Pool::parallel_for(std::int64_t count, std::int64_t grain, TenonRangeFunction body,
                               void* state) {
  const std::int64_t pieces = piece_count(count / std::max<std::int64_t>(grain, 1), thread_count_);
  Arena* const workers = pieces > 1 ? arena() : nullptr;
  if (workers == nullptr) return body(state, 0, count);

  Job job(count, pieces, body, state);
  const auto share_out = [&] {
    // The host's own oneTBB work, if this is called from it, must not cancel ours.
    tbb::task_group_context context(tbb::task_group_context::isolated);
    tbb::parallel_for(
        tbb::blocked_range<std::int64_t>(0, pieces),
        [&](const auto& range) { job.run(range.begin(), range.end()); }, context);
  };
  try {
    // Isolated, a thread that waits in a nested call takes up no piece of an outer one, which
    // could need a lock that it holds, and would deepen its stack.
    workers->execute([&] { tbb::this_task_arena::isolate(share_out); });
  } catch (const std::exception&) {
    failed_ = true;
    job.run(0, pieces);
  }
  return job.error();
}

}  // namespace tenon::cpu
