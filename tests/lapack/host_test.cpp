// The lapack plugin finds its library, and leaves it and the host as they were.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <filesystem>
#include <tenon/ops/linalg.hpp>
#include <tenon/tenon.hpp>
#include <thread>

#include "support/errors.hpp"

namespace tenon::test {
namespace {

constexpr const char* openblas = "libopenblas.so.0";
constexpr const char* one_thread = R"({"plugins": {"cpu": {"threads": 1}}})";

Runtime with_library(const std::string& name) {
  return Runtime::from_json(R"({"plugins": {"lapack": {"library": ")" + name + "\"}}}");
}

/// Its eigenvalues are 1, and once size + 1.
Tensor definite(const Runtime& runtime, std::int64_t size, DType dtype = DType::float64) {
  return runtime.eye(size, {.dtype = dtype}) + 1;
}

bool is_near(const Tensor& a, const Tensor& b) { return max(abs(a - b)).item<double>() < 1e-9; }

bool inverts(const Tensor& x) { return is_near(matmul(x, inv(x)), x.runtime().eye(x.size(-1))); }

/// Large enough for a team. It fills whole pages, so a read past it faults.
void decompose_large(const Runtime& runtime) {
  std::ignore = svdvals(runtime.eye(512, {.dtype = DType::complex64}));
}

/// For a test that needs a process in which the library is not open yet.
void use_fresh_processes() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

TEST(Lapack, RunsEveryAlgorithm) {
  const Runtime runtime;
  for (const DType dtype : {DType::float64, DType::complex128}) {
    for (const std::int64_t size : {5, 270}) {
      const Tensor x = definite(runtime, size, dtype);
      const Tensor lower = cholesky(x);
      EXPECT_TRUE(is_near(solve_triangular(lower, x), matmul(inv_triangular(lower), x)));
      EXPECT_TRUE(is_near(solve(x, x[0]), runtime.eye(size)[0]));
      EXPECT_TRUE(inverts(x));
      const auto [values, vectors] = eigh(x);
      EXPECT_TRUE(is_near(matmul(x, vectors), vectors * values));
      EXPECT_NEAR(eigh(x, {.b = x * 2, .count = 1}).eigenvalues.item<double>(), 0.5, 1e-9);
    }
    const Tensor batch = broadcast_to(definite(runtime, 3, dtype), {200, 3, 3});
    EXPECT_NEAR(det(batch)[199].item<double>(), 4, 1e-9);
    EXPECT_NEAR(eig(batch).eigenvalues[199][2].item<double>(), 4, 1e-9);
    EXPECT_NEAR(svd(batch).s[199][0].item<double>(), 4, 1e-9);
    const auto [q, r] = qr(batch);
    EXPECT_TRUE(is_near(matmul(q, r), batch));
  }
}

TEST(Lapack, SaysWhatIsWrongWithTheLibraryAndLeavesTheRestWorking) {
  const Tensor x = definite(with_library("libabsent.so"), 2);
  EXPECT_ERROR(cholesky(x), unavailable, "libabsent.so was not found", "/plugins/lapack/library");
  EXPECT_EQ(sum(x).item<int>(), 6);
  EXPECT_ERROR(inv(definite(with_library("libm.so.6"), 2)), unavailable, "has no function");
  EXPECT_ERROR(inv(definite(with_library(WIDE_INTEGERS), 2)), unavailable, "64-bit integers");
}

TEST(Lapack, RefusesAWorkspacePastItsIntegers) {
  const Tensor x = broadcast_to(Runtime().ones({}), {1 << 24, 1 << 24});
  EXPECT_ERROR(eigvalsh(x), unsupported, "too large for LAPACK");
}

TEST(Lapack, LeavesTheThreadCountAsTheHostSetIt) {
  void* const library = dlopen(openblas, RTLD_NOW);
  ASSERT_NE(library, nullptr);
  reinterpret_cast<void (*)(int)>(dlsym(library, "openblas_set_num_threads"))(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(5);
    threads.emplace_back([] { decompose_large(Runtime()); });
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([i] {
        const Tensor x =
            definite(Runtime::from_json(i % 2 == 0 ? one_thread : "{}"), 40 + (60 * i));
        for (int round = 0; round < 5; ++round) EXPECT_TRUE(inverts(x));
      });
    }
  }
  EXPECT_EQ(reinterpret_cast<int (*)()>(dlsym(library, "openblas_get_num_threads"))(), 3);
}

[[noreturn]] void compute_on_one_thread() {
  cpu_set_t before{};
  cpu_set_t after{};
  sched_getaffinity(0, sizeof(before), &before);
  const Runtime runtime = Runtime::from_json(one_thread);
  if (dlopen(openblas, RTLD_NOW | RTLD_NOLOAD) != nullptr) std::exit(1);
  decompose_large(runtime);
  sched_getaffinity(0, sizeof(after), &after);
  if (CPU_EQUAL(&before, &after) == 0) std::exit(2);
  std::exit(std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")) == 1 ? 0
                                                                                               : 3);
}

TEST(Lapack, OpensOnFirstUseAndStartsNoThreadThatTheConfigForbids) {
  use_fresh_processes();
  EXPECT_EXIT(compute_on_one_thread(), testing::ExitedWithCode(0), "^$");
}

TEST(Lapack, KeepsTheFloatingPointEnvironment) {
  const Tensor x = definite(Runtime(), 20);
  std::fenv_t before;
  std::fegetenv(&before);
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_DIVBYZERO);
  const int enabled = fegetexcept();  // Most Arm processors have no traps.
  const Tensor values = svd(x).s;
  const int raised = std::fetestexcept(FE_ALL_EXCEPT);
  const int traps = fegetexcept();
  std::fesetenv(&before);
  EXPECT_EQ(raised, 0);
  EXPECT_EQ(traps, enabled);
  EXPECT_NEAR(values[0].item<double>(), 21, 1e-9);
}

TEST(Lapack, WorksInAChildForkedWhileTheParentDecomposes) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a child can inherit AddressSanitizer's allocator locked";
#endif
  const Runtime runtime;
  const Tensor x = definite(runtime, 200);
  const std::jthread large([&] { decompose_large(runtime); });
  const std::jthread small([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(inverts(x));
  });
  for (int round = 0; round < 8; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(inverts(x) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

Tensor global_matrix;

[[noreturn]] void exit_with_work_under_way() {
  global_matrix = definite(Runtime(), 300);
  // It runs after the plugin's own handlers, as the destructor of a global would.
  std::atexit([] {
    if (!inverts(global_matrix)) _exit(1);
  });
  static std::atomic<int> rounds = 0;
  std::thread([x = global_matrix] {
    for (;; ++rounds) tenon_error_free(guard([&] { std::ignore = eigh(x); }));
  }).detach();
  while (rounds < 2) std::this_thread::yield();
  std::exit(0);
}

TEST(Lapack, LetsTheHostExitWithWorkUnderWay) {
  use_fresh_processes();
  EXPECT_EXIT(exit_with_work_under_way(), testing::ExitedWithCode(0), "^$");
}

}  // namespace
}  // namespace tenon::test
