// Plans a batch, and reports its first failure.
#include "kernels/batch.hpp"

#include <atomic>
#include <mutex>
#include <numeric>

namespace tenon::lapack {
namespace {

/// In operations: what a call costs whatever its size, and the least that is worth a thread.
constexpr double overhead = 4e3;
constexpr double grain = 1e5;

}  // namespace

Batch::Batch(Context context, Library& library, const Shape& shape, double cost, bool has_teams)
    : context_(context),
      library_(library),
      shape_(shape),
      count_(std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies())),
      cost_(cost + overhead),
      plan_(plan(has_teams)),
      slots_(&library, std::max(plan_.lanes, plan_.team)),
      single_threaded_(library) {}

Batch::Plan Batch::plan(bool has_teams) const {
  const int allowed =
      std::min(tenon_thread_count(context_.raw()->runtime), ThreadSlots::most_per_call);
  const auto threads_for = [&](double grains) {
    return static_cast<int>(std::clamp<double>(grains, 1, allowed));
  };
  const auto count = static_cast<double>(count_);
  const int lanes = threads_for(std::min(count, count * cost_ / grain));
  // A team meets many times over one matrix, where lanes never do.
  const int team = has_teams ? threads_for(cost_ / (10 * grain)) : 1;
  if (team > lanes) return {.team = team};
  return {.lanes = lanes};
}

void Batch::run(const char* input, const Body& body) const {
  const Team team(context_, library_, plan_.team, slots_.count());
  const auto run_length = static_cast<std::int64_t>(grain / 2 / cost_) + 1;
  // Every matrix before one that fails is still tried, so the first is found on any threads.
  std::atomic<std::int64_t> first_failure = count_;
  Failure first_reason = nullptr;
  std::mutex mutex;
  const auto run_some = [&](std::int64_t task, int lane) {
    const std::int64_t start = task * run_length;
    for (auto index = start; index < start + run_length && index < first_failure; ++index) {
      const Failure failure = body(index, lane, team);
      if (failure == nullptr) continue;
      const std::scoped_lock lock(mutex);
      if (index > first_failure) return;
      first_failure = index;
      first_reason = failure;
    }
  };
  Team(context_, library_, plan_.lanes, slots_.count())
      .for_each((count_ + run_length - 1) / run_length, run_some);
  if (first_reason != nullptr) support::fail_for_matrix(input, shape_, first_failure, first_reason);
}

}  // namespace tenon::lapack
