// The thread pool behind tenon_parallel_for.
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <mutex>
#include <set>
#include <tenon/plugin/context.hpp>
#include <thread>

#include "cpu/fixture.hpp"
#include "support/capped.hpp"
#include "support/errors.hpp"

namespace {

/// How many more threads this program may start.
std::atomic<int> thread_allowance = INT_MAX;
/// If not zero, the program seems to have so many processors.
std::atomic<int> feigned_processors = 0;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" [[gnu::visibility("default")]] int sched_getaffinity(pid_t id, std::size_t size,
                                                                cpu_set_t* mask) noexcept {
  auto* real =
      reinterpret_cast<decltype(sched_getaffinity)*>(dlsym(RTLD_NEXT, "sched_getaffinity"));
  const int status = real(id, size, mask);
  for (int cpu = 0; CPU_COUNT_S(size, mask) < feigned_processors; ++cpu) CPU_SET_S(cpu, size, mask);
  return status;
}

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

void run_out_of_threads() {
  feigned_processors = 8;
  const Runtime runtime = cpu_runtime(R"("threads": 8)");
  EXPECT_EQ(threads_seen(cpu_runtime(R"("threads": 3)"), 3), 3U);
  thread_allowance = 0;
  for (int round = 0; round < 20; ++round) EXPECT_TRUE(covers_once(runtime, 1000, 1));
  EXPECT_EQ(threads_seen(runtime, 3), 3U);
  thread_allowance = INT_MAX;
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));  // It then tries again.
  EXPECT_EQ(threads_seen(runtime, 8), 8U);
}

TEST(CpuThreadsDeathTest, GoOnWithThoseThatHaveStartedWhenTheQuotaRunsOut) {
  EXPECT_IN_NEW_PROCESS(4, run_out_of_threads);
}

void take_a_signal() {
  feigned_processors = 4;
  const Runtime runtime = cpu_runtime(R"("threads": 4)");
  EXPECT_EQ(threads_seen(runtime, 4), 4U);
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  kill(getpid(), SIGTERM);
  EXPECT_TRUE(covers_once(runtime, 1000, 1));
  int taken = 0;
  sigwait(&wanted, &taken);
  EXPECT_EQ(taken, SIGTERM);
}

TEST(CpuThreadsDeathTest, LeaveSignalsToTheHost) { EXPECT_IN_NEW_PROCESS(4, take_a_signal); }

void serve_in_children() {
  feigned_processors = 3;
  const Runtime runtime = cpu_runtime(R"("threads": 3)");
  // The first child comes before any parallel work, and the second after some.
  for (int round = 0; round < 2; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(threads_seen(runtime, 3) == 3 && covers_once(runtime, 1000, 1) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(threads_seen(runtime, 3), 3U);
  }
}

TEST(CpuThreadsDeathTest, AreAsManyInAForkedChild) { EXPECT_IN_NEW_PROCESS(4, serve_in_children); }

void compute_beside_openmp() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof mask, &mask);
  const int allowed = CPU_COUNT(&mask);
  const int usual = tenon_thread_count(Runtime().raw());
  setenv("OMP_PROC_BIND", "true", 1);  // NOLINT(concurrency-mt-unsafe): there is one thread
  if (allowed < 2 || dlopen("libgomp.so.1", RTLD_NOW | RTLD_GLOBAL) == nullptr) return;
  sched_getaffinity(0, sizeof mask, &mask);
  ASSERT_EQ(CPU_COUNT(&mask), 1);
  EXPECT_EQ(tenon_thread_count(Runtime().raw()), usual);
  const Runtime two = cpu_runtime(R"("threads": 2)");
  EXPECT_EQ(threads_seen(two, 2), 2U);
  const std::thread::id caller = std::this_thread::get_id();
  parallel_for(two.raw(), 16, 1, [&](std::int64_t, std::int64_t) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    cpu_set_t own;
    sched_getaffinity(0, sizeof own, &own);
    EXPECT_EQ(CPU_COUNT(&own), std::this_thread::get_id() == caller ? 1 : allowed);
  });
}

TEST(CpuThreadsDeathTest, AreNotBoundWithTheHostsOpenMp) {
  EXPECT_IN_NEW_PROCESS(4, compute_beside_openmp);
}

/// A worker that spins never gives up its processor of its own accord.
TEST(CpuThreads, SleepBetweenLoopsThatComeSeldom) {
  const Runtime runtime = cpu_runtime(R"("threads": 2)");
  if (tenon_thread_count(runtime.raw()) < 2) GTEST_SKIP();
  const auto sleeps_of_others = [] {
    rusage all{};
    rusage own{};
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &own);
    return all.ru_nvcsw - own.ru_nvcsw;  // NOLINT(cppcoreguidelines-pro-type-union-access)
  };
  ASSERT_EQ(threads_seen(runtime, 2), 2U);
  const long before = sleeps_of_others();
  for (int round = 0; round < 5000 && sleeps_of_others() < before + 20; ++round) {
    ASSERT_TRUE(covers_once(runtime, 100, 1));
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  EXPECT_GE(sleeps_of_others(), before + 20);
}

}  // namespace
}  // namespace tenon::test
