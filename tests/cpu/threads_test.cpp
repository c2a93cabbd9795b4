// The thread pool behind tenon_parallel_for.
#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <mutex>
#include <set>
#include <tenon/plugin/context.hpp>
#include <thread>

#include "cpu/fixture.hpp"
#include "support/errors.hpp"

namespace {

/// How many more threads this program may start.
std::atomic<int> thread_allowance = INT_MAX;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" [[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                             const pthread_attr_t* attributes,
                                                             void* (*body)(void*),
                                                             void* argument) noexcept {
  if (thread_allowance-- <= 0) return EAGAIN;
  auto* real = reinterpret_cast<decltype(pthread_create)*>(dlsym(RTLD_NEXT, "pthread_create"));
  return real(thread, attributes, body, argument);
}

namespace tenon::test {
namespace {

using detail::parallel_for;

bool covers_once(const Runtime& runtime, int count, int grain) {
  std::vector<std::atomic<int>> visits(count);
  parallel_for(runtime.raw(), count, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) ++visits[i];
  });
  return std::ranges::all_of(visits, [](int times) { return times == 1; });
}

/// The threads that take part in a loop, each piece of which waits a while for `expected` to.
std::size_t threads_seen(const Runtime& runtime, std::size_t expected) {
  std::mutex mutex;
  std::set<std::thread::id> seen;
  const auto arrive = [&] {
    const std::scoped_lock lock(mutex);
    seen.insert(std::this_thread::get_id());
    return seen.size();
  };
  parallel_for(runtime.raw(), 64, 1, [&](std::int64_t, std::int64_t) {
    for (int wait = 0; wait < 5 || (arrive() < expected && wait < 5000); ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  return seen.size();
}

TEST(CpuThreads, CoverEachIndexOnce) {
  const Runtime runtime;
  for (const int count : {0, 1, 2, 3, 17, 1000, 4099}) {
    for (const int grain : {1, 2, 100}) EXPECT_TRUE(covers_once(runtime, count, grain));
  }
}

TEST(CpuThreads, AreAsManyAsTheConfigSays) {
  EXPECT_EQ(threads_seen(cpu_runtime(R"("threads": 1)"), 1), 1U);
  const Runtime two = cpu_runtime(R"("threads": 2)");
  if (tenon_thread_count(two.raw()) < 2) GTEST_SKIP();
  EXPECT_EQ(threads_seen(two, 2), 2U);
}

TEST(CpuThreads, MissNoLoopThatComesAsTheyLeave) {
  const Runtime runtime = cpu_runtime(R"("threads": 2)");
  if (tenon_thread_count(runtime.raw()) < 2) GTEST_SKIP();
  for (int pause = 0; pause < 300; ++pause) {
    ASSERT_TRUE(covers_once(runtime, 100, 1));
    std::this_thread::sleep_for(std::chrono::microseconds(pause));
  }
  EXPECT_EQ(threads_seen(runtime, 2), 2U);
}

TEST(CpuThreads, OutliveRuntimesThatEndAtOnce) {
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(covers_once(Runtime(), 2, 1));
}

TEST(CpuThreads, AreNotStartedForSmallWork) {
  const int before = thread_allowance;
  EXPECT_EQ(sum(Runtime().ones({1000}) * 2).item<int>(), 2000);
  EXPECT_EQ(thread_allowance, before);
}

TEST(CpuThreads, ReportOneOfManyErrors) {
  const Runtime runtime;
  const auto fail = [](std::int64_t, std::int64_t) { throw Error(ErrorCode::io, "no luck"); };
  EXPECT_ERROR(parallel_for(runtime.raw(), 100, 1, fail), io, "no luck");
  EXPECT_TRUE(covers_once(runtime, 100, 1));
}

TEST(CpuThreadsDeathTest, ThatCannotStartLeaveTheWorkToTheCaller) {
  // A new process, so that oneTBB has no workers yet.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // With 1, the pool's own trial succeeds, and then oneTBB's first worker fails.
  for (const int allowance : {0, 1}) {
    const auto run = [&] {
      const Runtime runtime = cpu_runtime(R"("threads": 2)");
      thread_allowance = allowance;
      return covers_once(runtime, 1000, 1) && covers_once(runtime, 777, 1) ? 0 : 1;
    };
    EXPECT_EXIT(std::exit(run()), testing::ExitedWithCode(0), "^$");
  }
}

}  // namespace
}  // namespace tenon::test
