// What the tests of threads share: a runtime with several workers, and a way to crowd it.
#include "reliability/threads.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <oneapi/tbb/global_control.h>
#include <sched.h>

#include <latch>
#include <thread>

namespace {

thread_local int loops = 0;

}  // namespace

// oneTBB clears and reuses its own memory, and glibc frees the thread-local memory of threads that
// have ended, each under locks that ThreadSanitizer cannot see. Neither line matches Tenon's code.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "called_from_lib:libtbb.so\n"
         "race:_dl_deallocate_tls\n";
}

// A pool has no more threads than there are processors, so this program claims to have enough.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved
extern "C" [[gnu::visibility("default")]] int sched_getaffinity(pid_t /*process*/, std::size_t size,
                                                                cpu_set_t* mask) noexcept {
  CPU_ZERO_S(size, mask);
  for (int i = 0; i < tenon::test::pool_threads; ++i) CPU_SET_S(i, size, mask);
  return 0;
}

TenonError* tenon_parallel_for(TenonRuntime* runtime, int64_t count, int64_t grain,
                               TenonRangeFunction body, void* state) {
  static auto* const real =
      reinterpret_cast<decltype(tenon_parallel_for)*>(dlsym(RTLD_NEXT, "tenon_parallel_for"));
  if (count / std::max<std::int64_t>(grain, 1) > 1) ++loops;
  return real(runtime, count, grain, body, state);
}

namespace tenon::test {

Runtime wide_runtime(const std::string& members, const RuntimeOptions& options) {
  static const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                         pool_threads);
  return Runtime::from_json("{" + members + R"("plugins": {"cpu": {"cache_limit": "1MiB", )" +
                                R"("threads": )" + std::to_string(pool_threads) + "}}}",
                            options);
}

void on_threads(const std::function<void(int)>& body) {
  std::latch start(host_threads);
  std::array<std::jthread, host_threads> threads;
  for (int index = 0; index < host_threads; ++index) {
    threads[index] = std::jthread([&, index] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(body(index));
    });
  }
}

int loops_shared_out() { return loops; }

}  // namespace tenon::test
