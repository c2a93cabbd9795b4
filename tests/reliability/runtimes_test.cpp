// Runtimes that come and go leave nothing behind.
#include <oneapi/tbb/parallel_for.h>

#include <atomic>
#include <tenon/plugin.hpp>
#include <thread>

#include "reliability/footprint.hpp"

namespace tenon::test {
namespace {

using namespace std::chrono_literals;
using detail::parallel_for;

constexpr int runtimes = is_sanitized ? 30 : 1000;

/// Returns how many threads the runtime had.
int live_briefly() {
  const Runtime runtime;
  // Large enough for the pool, and for a mapping of its own.
  const Tensor x = runtime.ones({1 << 19});
  EXPECT_EQ(sum(x).item<int>(), x.size());
  EXPECT_EQ(real(rfft(runtime.ones({6})))[0].item<int>(), 6);
  EXPECT_EQ(inv(runtime.full({1, 1}, 0.25)).item<int>(), 4);
  return tenon_thread_count(runtime.raw());
}

TEST(Runtimes, LeaveNoThreadDescriptorMappingOrMemoryBehind) {
  const int threads = live_briefly();
  const Footprint before = footprint();
  for (int i = 0; i < runtimes; ++i) live_briefly();
  expect_no_growth(before, threads - 1);
}

/// Keeps all of oneTBB's workers busy, as a host may, until `stop` is requested.
void occupy_workers(const std::stop_token& stop) {
  tbb::parallel_for(0, tbb::this_task_arena::max_concurrency(), [&](int) {
    while (!stop.stop_requested()) std::this_thread::sleep_for(1ms);
  });
}

bool gets_help(const Runtime& runtime) {
  std::atomic<bool> helped = false;
  const std::thread::id caller = std::this_thread::get_id();
  parallel_for(runtime.raw(), 2, 1, [&](std::int64_t, std::int64_t) {
    if (std::this_thread::get_id() != caller) helped = true;
    std::this_thread::sleep_for(1ms);
  });
  return helped;
}

TEST(Runtimes, DoNotPileUpWhileTheWorkersAreBusyElsewhere) {
  const auto live = [](int count) {
    for (int i = 0; i < count; ++i) EXPECT_EQ(sum(Runtime().ones({1 << 17})).item<int>(), 1 << 17);
  };
  {
    const std::jthread host(occupy_workers);
    live(runtimes / 10);
    const Footprint before = footprint();
    live(runtimes);
    expect_no_growth(before, tbb::this_task_arena::max_concurrency() - 1);
  }
  const Runtime runtime;
  if (tenon_thread_count(runtime.raw()) == 1) return;
  for (int tries = 0; !gets_help(runtime); ++tries) ASSERT_LT(tries, 20'000);
}

}  // namespace
}  // namespace tenon::test
