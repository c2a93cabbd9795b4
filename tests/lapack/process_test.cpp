// The lapack plugin in processes that are short of something, or have libraries of their own. Each
// test runs in a new one, under a limit of time.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <latch>
#include <tenon/ops/linalg.hpp>
#include <tenon/tenon.hpp>
#include <thread>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

namespace tenon::test {
namespace {

constexpr const char* openmp_build = SYSTEM_LIBRARIES "/openblas-openmp/libopenblas.so.0";
constexpr const char* wide_build = SYSTEM_LIBRARIES "/libopenblas64.so.0";

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool is_sanitized = true;
#else
constexpr bool is_sanitized = false;
#endif

/// The body's failures, and whatever a library prints, fail the test.
template <class Body>
void in_new_process(const Body& body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [&] {
    alarm(120);
    body();
    const testing::TestResult& result =
        *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    _exit(0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "^$");
}

/// Returns whether it is in force, which under an emulator it is not.
bool leave_address_space(rlim_t bytes) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  const rlim_t wanted = bytes == RLIM_INFINITY ? limit.rlim_max : (pages * getpagesize()) + bytes;
  limit.rlim_cur = wanted;
  return setrlimit(RLIMIT_AS, &limit) == 0 && getrlimit(RLIMIT_AS, &limit) == 0 &&
         limit.rlim_cur == wanted;
}

bool can_limit_address_space() {
  return !is_sanitized && leave_address_space(rlim_t{1} << 40) &&
         leave_address_space(RLIM_INFINITY);
}

Runtime runtime_with(const std::string& library, int threads = 2) {
  return Runtime::from_json(R"({"plugins": {"cpu": {"threads": )" + std::to_string(threads) +
                            R"(}, "lapack": {"library": ")" + library + "\"}}}");
}

/// It is positive definite, and has no pattern.
Tensor generic(const Runtime& runtime, std::int64_t size) {
  const Tensor x = reshape(sin(square(runtime.arange(size * size, DType::float64))), {size, size});
  return ((x + matrix_transpose(x)) / size) + runtime.eye(size, {.dtype = DType::float64});
}

double distance(const Tensor& a, const Tensor& b) { return max(abs(a - b)).item<double>(); }

void expect_right_decompositions(const Runtime& runtime) {
  const Tensor x = generic(runtime, 200);
  const auto [values, vectors] = eigh(x);
  EXPECT_LT(distance(matmul(x, vectors), vectors * values), 1e-12);
  const auto [q, r] = qr(x);
  EXPECT_LT(distance(matmul(q, r), x), 1e-12);
  EXPECT_LT(distance(flip(svdvals(x)), values), 1e-12);
}

TEST(LapackProcess, WithoutAddressSpaceForABufferItIsOutOfMemory) {
  if (!can_limit_address_space()) GTEST_SKIP() << "the address space cannot be limited";
  for (const char* library : {"libopenblas.so.0", openmp_build}) {
    if (library == openmp_build && !std::filesystem::exists(library)) continue;
    for (const bool is_loaded : {false, true}) {
      in_new_process([&] {
        if (is_loaded) dlopen(library, RTLD_NOW);
        const Tensor x = generic(runtime_with(library, 1), 16);
        leave_address_space(100 << 20);
        EXPECT_ERROR(cholesky(x), out_of_memory, "128 MiB");
        // The OpenMP build takes a buffer for each processor as it is loaded.
        if (library == openmp_build && !is_loaded) {
          leave_address_space(220 << 20);
          EXPECT_ERROR(cholesky(x), out_of_memory, "128 MiB");
          setenv("OMP_NUM_THREADS", "1", 1);  // NOLINT(concurrency-mt-unsafe)
        }
        leave_address_space(400 << 20);
        const Tensor lower = cholesky(x);
        EXPECT_LT(distance(matmul(lower, matrix_transpose(lower)), x), 1e-14);
      });
    }
  }
}

TEST(LapackProcess, ThreadsShareTheBuffersThatThereIsAddressSpaceFor) {
  if (!can_limit_address_space()) GTEST_SKIP() << "the address space cannot be limited";
  for (const rlim_t mebibytes : {300, 1200}) {
    in_new_process([&] {
      const Tensor x = generic(runtime_with("libopenblas.so.0"), 32);
      const Tensor expected = x.runtime().eye(32);
      std::latch ready(16);
      std::latch limited(1);
      std::vector<std::jthread> threads(16);
      for (std::jthread& thread : threads) {
        thread = std::jthread([&] {
          // This makes the thread's own arena.
          EXPECT_EQ(distance(x, x), 0);
          ready.count_down();
          limited.wait();
          for (int i = 0; i < 300; ++i) EXPECT_LT(distance(solve(x, x), expected), 1e-13);
        });
      }
      ready.wait();
      leave_address_space(mebibytes << 20);
      limited.count_down();
    });
  }
}

TEST(LapackProcess, ALargeDecompositionNeedsNoThreadToStart) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "there is no seccomp to forbid threads with";
  in_new_process([] {
    std::array<sock_filter, 5> refuse_threads{
        {{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
         {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, SYS_clone},
         {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, SYS_clone3},
         {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
         {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EAGAIN}}};
    const sock_fprog program{refuse_threads.size(), refuse_threads.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    const Tensor x = generic(runtime_with("libopenblas.so.0"), 1100);
    EXPECT_NEAR(sum(svdvals(x)).item<double>(), trace(x).item<double>(), 1e-9);
  });
}

TEST(LapackProcess, ATinySolveEndsWhileALongDecompositionRuns) {
  in_new_process([] {
    // OpenBLAS's thread count is 1 just while Tenon is inside it.
    void* const library = dlopen("libopenblas.so.0", RTLD_NOW);
    reinterpret_cast<void (*)(int)>(dlsym(library, "openblas_set_num_threads"))(2);
    const auto threads = reinterpret_cast<int (*)()>(dlsym(library, "openblas_get_num_threads"));
    const Runtime busy;
    std::thread([x = generic(busy, 3000)] { std::ignore = svd(x); }).detach();
    while (threads() != 1) std::this_thread::yield();
    for (const Runtime& runtime : {busy, Runtime()}) {
      const Tensor x = generic(runtime, 12);
      EXPECT_LT(distance(solve(x, x), runtime.eye(12)), 1e-13);
    }
    EXPECT_EQ(threads(), 1);
  });
}

TEST(LapackProcess, TheHostMayHaveABlasWith64BitIntegers) {
  if (!std::filesystem::exists(wide_build)) GTEST_SKIP() << wide_build << " is not installed";
  in_new_process([] {
    ASSERT_NE(dlopen(wide_build, RTLD_NOW | RTLD_GLOBAL), nullptr);
    expect_right_decompositions(Runtime());
  });
}

TEST(LapackProcess, AnOpenMpBuildLeavesTheHostsThreadCount) {
  if (!std::filesystem::exists(openmp_build)) GTEST_SKIP() << openmp_build << " is not installed";
  for (const bool is_hosts : {false, true}) {
    in_new_process([&] {
      unsetenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
      cpu_set_t processors{};
      sched_getaffinity(0, sizeof(processors), &processors);
      if (is_hosts) dlopen("libgomp.so.1", RTLD_NOW | RTLD_GLOBAL);
      expect_right_decompositions(runtime_with(openmp_build));
      const auto threads = reinterpret_cast<int (*)()>(
          dlsym(dlopen("libgomp.so.1", RTLD_NOW), "omp_get_max_threads"));
      EXPECT_EQ(threads(), CPU_COUNT(&processors));
      std::thread([&] { EXPECT_EQ(threads(), CPU_COUNT(&processors)); }).join();
    });
  }
}

TEST(LapackProcess, TheLibraryMayLieInTheHomeFolder) {
  in_new_process([] {
    const ScratchFolder home;
    std::filesystem::create_symlink(WIDE_INTEGERS, home.path() / "lapack.so");
    setenv("HOME", home.path().c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
    EXPECT_ERROR(inv(generic(runtime_with("~/lapack.so"), 2)), unavailable, "64-bit integers");
    unsetenv("HOME");  // NOLINT(concurrency-mt-unsafe)
    EXPECT_ERROR(runtime_with("~/lapack.so"), config, "/plugins/lapack/library", "HOME");
  });
}

}  // namespace
}  // namespace tenon::test
