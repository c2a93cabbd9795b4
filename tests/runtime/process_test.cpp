// Tenon leaves its host process as it found it, and survives what the host does.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <clocale>
#include <csignal>
#include <thread>

#include "support/errors.hpp"
#include "support/mock_backend.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

constexpr std::int64_t threaded = 1 << 20;

// A child can inherit AddressSanitizer's own allocator locked, if the parent has busy threads.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool is_sanitized = true;
#else
constexpr bool is_sanitized = false;
#endif

/// Runs `body` in a forked child, and returns whether it was true there and the child ended well.
template <class Body>
bool holds_in_child(const Body& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Host, KeepsItsFloatingPointEnvironmentAndDoesNotChangeResults) {
  const Runtime runtime;
  std::fenv_t before;
  std::fegetenv(&before);
  std::fesetround(FE_UPWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  const int enabled = fegetexcept();  // Most Arm processors have no traps.

  const Tensor ones = runtime.ones({threaded});
  const Tensor rounded = sum(astype(ones + 1e-10, DType::float64));
  const Tensor not_numbers = sum(astype((ones - 1) / 0, DType::int32));
  const std::string text = to_string(exp(ones * 1e30) / -0.0);

  const int raised = std::fetestexcept(FE_ALL_EXCEPT);
  const int traps = fegetexcept();
  const int rounding = std::fegetround();
  std::fesetenv(&before);
  EXPECT_EQ(raised, 0);
  EXPECT_EQ(traps, enabled);
  EXPECT_EQ(rounding, FE_UPWARD);
  EXPECT_EQ(rounded.item<double>(), threaded);
  EXPECT_EQ(not_numbers.item<int>(), 0);
  EXPECT_TRUE(text.starts_with("tensor([-inf"));
}

TEST(Host, KeepsItsSignalsAndLocaleAndHearsNothing) {
  const auto snapshot = [] {
    std::vector<void (*)(int)> handlers;
    for (int signal = 1; signal < 32; ++signal) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      handlers.push_back(action.sa_handler);
    }
    return std::pair(handlers, std::string(std::setlocale(LC_ALL, nullptr)));
  };
  const auto before = snapshot();
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const Runtime runtime = Runtime::from_json(R"({"plugins": {"cpu": {"threads": 5000}}})");
  EXPECT_EQ(sum(runtime.ones({threaded})).item<int>(), threaded);
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(snapshot(), before);
}

TEST(Host, GetsWarningsOnStandardErrorWithoutALog) {
  const Runtime runtime;
  add_mock_backend(runtime);
  testing::internal::CaptureStderr();
  std::ignore = exp(runtime.ones({1}, {}, "mock"));
  EXPECT_TRUE(testing::internal::GetCapturedStderr().starts_with("tenon: warning: exp: no kernel"));
}

TEST(Fork, LeavesAChildThatComputesWhileItsParentWasBusy) {
  if (is_sanitized) GTEST_SKIP();
  const Runtime runtime;
  const Tensor x = runtime.ones({threaded});
  const std::jthread large([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::ignore = x + x;
  });
  const std::jthread small([&](const std::stop_token& stop) {
    while (!stop.stop_requested())
      std::ignore = call("add", {runtime.empty({0}), runtime.ones({1})});
  });
  for (int round = 0; round < 20; ++round) {
    ASSERT_TRUE(holds_in_child([&] {
      return sum(call("add", {x, x})[0]).item<int>() == 2 * threaded &&
             sum(Runtime().ones({threaded})).item<int>() == threaded;
    }));
  }
}

TEST(Fork, LeavesGradientsUsableWhileTheParentAccumulates) {
  if (is_sanitized) GTEST_SKIP();
  const Tensor w = Runtime().ones({threaded / 4});
  w.set_requires_grad(true);
  sum(w).backward();
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) w.backward({.gradient = w.detach()});
  });
  for (int round = 0; round < 10; ++round)
    ASSERT_TRUE(holds_in_child([&] { return w.grad().defined(); }));
}

TEST(Fork, MakesOtherDevicesAnError) {
  const Runtime runtime;
  const auto counts = add_mock_backend(runtime);
  Tensor x = runtime.ones({2}, {}, "mock");
  EXPECT_TRUE(holds_in_child([&] {
    const auto refused = [](const auto& body) {
      return static_cast<bool>(fails(body, ErrorCode::unavailable, {"forked child"}));
    };
    const bool all_refused = refused([&] { std::ignore = -x; }) && refused([&] { values(x); }) &&
                             refused([&] { std::ignore = runtime.empty({1}, {}, "mock"); });
    x = {};
    return all_refused && counts->bytes_held > 0;
  }));
}

Tensor global_tensor;

[[noreturn]] void exit_with_work_under_way() {
  global_tensor = Runtime().ones({threaded});
  static std::atomic<int> rounds = 0;
  std::thread([x = global_tensor] {
    for (;; ++rounds) std::ignore = sum(exp(x));
  }).detach();
  while (rounds < 2) std::this_thread::yield();
  std::exit(0);
}

TEST(Exit, IsCleanWithAGlobalTensorAndWorkUnderWay) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_work_under_way(), testing::ExitedWithCode(0), "^$");
}

}  // namespace
}  // namespace tenon::test
