// The host's objects, and processes that share a machine.
#include <gtest/gtest.h>

#include <filesystem>
#include <tenon/tenon.hpp>

#include "support/errors.hpp"
#include "support/mock_backend.hpp"

namespace tenon::test {
namespace {

constexpr const char* shared = R"({"plugins": {"sharing": {"share_node": true}},
                                   "devices": ["absent", "mock:2", "mock:0", "mock:7", "cpu"]})";

Runtime start(const char* config, const std::vector<HostObject>& objects) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "plugins";
  return Runtime::from_json(config,
                            {.plugins = {folder / "libtest_sharing.so"}, .objects = objects});
}

HostObject share(std::int32_t index, std::int32_t count) {
  return {"sharing", "share", TenonShare{sizeof(TenonShare), index, count, 1}};
}

TEST(AShare, BoundsTheThreadsAndDealsOutTheListedDevices) {
  for (const std::int32_t index : {0, 1, 2}) {
    const Runtime runtime = start(shared, {share(index, 3)});
    EXPECT_EQ(tenon_thread_count(runtime.raw()), 1);
    add_mock_backend(runtime, {.devices = 3});
    EXPECT_EQ(runtime.default_device(), Device(index == 1 ? "mock:0" : "mock:2"));
  }
}

TEST(AShare, DealsOutEveryDeviceOfATypeWithoutAnIndex) {
  for (const std::int32_t index : {0, 1, 2}) {
    const Runtime runtime =
        start(R"({"plugins": {"sharing": {"share_node": true}}, "devices": ["mock"]})",
              {share(index, 3)});
    add_mock_backend(runtime, {.devices = 2});
    EXPECT_EQ(runtime.default_device(), Device(index == 1 ? "mock:1" : "mock:0"));
  }
}

TEST(AShare, MustBeAskedForAndPossible) {
  EXPECT_ERROR(start("{}", {share(0, 1)}), plugin, "share_node");
  EXPECT_ERROR(start(shared, {share(3, 3)}), plugin, "no share 3 of 3");
  EXPECT_ERROR(start(R"({"plugins": {"cpu": {"share_node": true}}})", {}), config, "unknown key");
  EXPECT_ERROR(start(R"({"plugins": {"a": {"share_node": true}, "b": {"share_node": true}}})", {}),
               config, "only one");
}

TEST(AHostObject, IsNeverSilentlyDropped) {
  EXPECT_ERROR(start("{}", {{"sharing", "shares", 1}}), config, "\"shares\"", "\"share\"?");
  EXPECT_ERROR(start("{}", {{"sharing", "share", 1}}), config, "has 4 bytes");
  EXPECT_ERROR(start("{}", {{"nobody", "share", 1}}), config, "nobody is given an object");
  EXPECT_ERROR(start(shared, {share(0, 1), share(0, 1)}), invalid_argument, "twice");
  EXPECT_NO_THROW(start(R"({"plugins": {"nobody": {"enabled": false}}})", {{"nobody", "x", 1}}));
}

}  // namespace
}  // namespace tenon::test
