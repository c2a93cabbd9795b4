// Profiles from C++: their lifetime, forks, and what only a plugin or a mock can cause.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <tenon/plugin.hpp>
#include <tenon/profile.hpp>
#include <thread>

#include "support/mock_backend.hpp"
#include "support/scratch_folder.hpp"

namespace tenon::test {
namespace {

/// The sum of a column over the rows that have a name.
std::int64_t cell(const Profile& profile, const std::string& name, const char* column) {
  const auto report = nlohmann::json::parse(profile.json());
  std::int64_t sum = 0;
  for (const auto& row : report.at("rows")) {
    if (row.at("name") == name) sum += row.at(column).get<std::int64_t>();
  }
  return sum;
}

TEST(Profile, NeitherHoldsItsRuntimeNorDanglesAfterIt) {
  std::optional<Runtime> runtime(std::in_place);
  const auto counts = add_mock_backend(*runtime);
  const Profile profile(*runtime, {.trace_limit = 1});
  static_cast<void>(-runtime->ones({4}).to(Device("mock")));
  runtime.reset();
  EXPECT_TRUE(counts->destroyed);
  profile.stop();
  EXPECT_EQ(cell(profile, "negative", "calls"), 1);
  EXPECT_NE(profile.table().find("cpu to mock:0"), std::string::npos);
  const ScratchFolder folder;
  profile.save_trace(folder.path() / "trace.json");
  const auto trace = nlohmann::json::parse(std::ifstream(folder.path() / "trace.json"));
  EXPECT_GT(trace.at("otherData").at("calls_left_out"), 0);
}

TEST(Profile, ChargesAFallbackAndItsTransfersToTheOp) {
  const Runtime runtime = Runtime::from_json(R"({"fallback": "allow"})");
  add_mock_backend(runtime);
  const Tensor x = runtime.ones({4}).to(Device("mock"));
  const Profile profile(runtime);
  static_cast<void>(-x + x);
  EXPECT_EQ(cell(profile, "negative", "fallbacks"), 0);
  EXPECT_EQ(cell(profile, "add", "fallbacks"), 1);
  EXPECT_EQ(cell(profile, "add", "copies"), 3);
  EXPECT_EQ(cell(profile, "add", "copied_bytes"), 48);
  EXPECT_EQ(cell(profile, "copy", "calls"), 3);
}

TEST(Profile, CountsTheTimeOfAnOpInsideItselfOnce) {
  const Runtime runtime;
  add_plugin(runtime, "test", [](Registry& registry) {
    registry.op("test.nest", "x, after calling itself.")
        .input("x")
        .attribute<std::int64_t>("depth")
        .define([](const Tensor& x, std::int64_t depth) {
          return depth == 0 ? x : x.runtime().call("test.nest", {x}, {{"depth", depth - 1}})[0];
        });
  });
  const Tensor x = runtime.ones({1});
  const Profile profile(runtime);
  runtime.call("test.nest", {x}, {{"depth", 3}});
  EXPECT_EQ(cell(profile, "test.nest", "calls"), 4);
  EXPECT_EQ(cell(profile, "test.nest", "total_ns"), cell(profile, "test.nest", "self_ns"));
}

TEST(Profile, GoesOnInAForkedChildByItself) {
#if defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "a child can inherit AddressSanitizer's allocator locked";
#endif
  const Runtime runtime;
  const Tensor x = runtime.ones({1});
  const Profile profile(runtime, {.trace_limit = 100});
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) static_cast<void>(x + x);
  });
  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      static_cast<void>(-x);
      _exit(cell(profile, "negative", "calls") == 1 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(cell(profile, "negative", "calls"), 0);
}

}  // namespace
}  // namespace tenon::test
