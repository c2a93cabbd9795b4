// The cgroups' limits, read from made-up trees.
#include "backend/cgroups.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace tenon::cpu {
namespace {

/// By their path under /sys/fs/cgroup.
using Files = std::map<std::string, std::string>;

CgroupLimits limits_with(const std::string& memberships, const Files& files) {
  const std::filesystem::path root = testing::TempDir() + "cgroups" + std::to_string(getpid());
  const auto write = [](const std::filesystem::path& path, const std::string& text) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  };
  write(root / "proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const CgroupLimits limits = cgroup_limits(root);
  std::filesystem::remove_all(root);
  return limits;
}

std::optional<std::int64_t> quota_with(const std::string& memberships, const Files& files) {
  return limits_with(memberships, files).processors;
}

TEST(CgroupMemory, IsTheTightestInEitherVersion) {
  EXPECT_EQ(
      limits_with("0::/a/b", {{"a/memory.max", "4096"}, {"a/b/memory.max", "max"}}).memory_bytes,
      4096);
  EXPECT_EQ(limits_with("3:memory:/a", {{"memory/a/memory.limit_in_bytes", "8192"},
                                        {"memory/memory.limit_in_bytes", "9223372036854771712"}})
                .memory_bytes,
            8192);
  EXPECT_FALSE(limits_with("0::/", {{"memory.max", "max"}}).memory_bytes);
}

TEST(CgroupQuota, RoundsUp) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "200000 100000"}}), 2);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "1000 100000"}}), 1);
}

TEST(CgroupQuota, IsTheTightestOfTheAncestors) {
  EXPECT_EQ(quota_with("0::/a/b:c/d", {{"a/cpu.max", "800 100"},
                                       {"a/b:c/cpu.max", "400 100"},
                                       {"a/b:c/d/cpu.max", "max 100"},
                                       {"other/cpu.max", "100 100"}}),
            4);
}

TEST(CgroupQuota, IsReadFromVersion1InAndOutOfAContainer) {
  const std::string memberships = "5:cpuset:/small\n4:cpu,cpuacct:/docker/id\n0::/";
  for (const std::string folder : {"cpu/", "cpu/docker/id/"}) {
    EXPECT_EQ(quota_with(memberships, {{folder + "cpu.cfs_quota_us", "600"},
                                       {folder + "cpu.cfs_period_us", "100"},
                                       {"cpu/small/cpu.cfs_quota_us", "100"},
                                       {"cpu/small/cpu.cfs_period_us", "100"}}),
              6);
  }
}

TEST(CgroupQuota, IsAbsentWithoutALimit) {
  EXPECT_FALSE(quota_with("", {}));
  EXPECT_FALSE(quota_with("0::/", {{"cpu.max", "max 100000"}}));
  EXPECT_FALSE(quota_with("0::/", {{"cpu.max", "100 0"}}));
  EXPECT_FALSE(
      quota_with("1:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100"}}));
}

}  // namespace
}  // namespace tenon::cpu
