// Runs part of a test in a new process, which may take only so much time and memory.
#pragma once

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

namespace tenon::test {

/// For a death test. The process ends well if no expectation in `body` has failed.
template <class Body>
[[noreturn]] void run_capped(const Body& body, rlim_t gibibytes) {
  alarm(300);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  const rlimit data{gibibytes << 30, gibibytes << 30};
  setrlimit(RLIMIT_DATA, &data);
#else
  static_cast<void>(gibibytes);  // The sanitizers' shadow would count.
#endif
  body();
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
  std::exit(result.Failed() ? 1 : 0);
}

}  // namespace tenon::test

/// The rest of the arguments are a function without parameters.
#define EXPECT_IN_NEW_PROCESS(gibibytes, ...)     \
  GTEST_FLAG_SET(death_test_style, "threadsafe"); \
  EXPECT_EXIT(::tenon::test::run_capped(__VA_ARGS__, gibibytes), testing::ExitedWithCode(0), "^$")
