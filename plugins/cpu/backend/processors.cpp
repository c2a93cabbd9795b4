// Reads the affinity mask and the cgroup files.
#include "backend/processors.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <fstream>
#include <sstream>

namespace tenon::cpu {
namespace {

/// Empty if there is no such file.
std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

/// Reads "QUOTA PERIOD". Where there is no quota, it is "max" or -1.
std::optional<int> parse_quota(const std::string& text) {
  std::istringstream fields(text);
  fields.imbue(std::locale::classic());
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(fields >> quota >> period) || quota <= 0 || period <= 0) return {};
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, INT_MAX));
}

std::optional<int> quota_of(const std::string& root, const std::string& group, bool version_2) {
  if (version_2) return parse_quota(first_line(root + "/sys/fs/cgroup" + group + "/cpu.max"));
  const std::string folder = root + "/sys/fs/cgroup/cpu" + group;
  return parse_quota(first_line(folder + "/cpu.cfs_quota_us") + " " +
                     first_line(folder + "/cpu.cfs_period_us"));
}

}  // namespace

int allowed_processors() {
  // One cpu_set_t holds 1024 processors, and Linux supports 8192.
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(getpid(), sizeof mask, mask.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof mask, mask.data());
}

std::optional<int> processor_quota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(std::getline(std::getline(memberships, id, ':'), controllers, ':'), group)) {
    const bool version_2 = controllers.empty();
    if (!version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // The walk ends at the mount point, which in a container is the container's own group.
    for (std::size_t end = group.size(); end != std::string::npos; end = group.rfind('/')) {
      group.resize(end);
      if (const auto quota = quota_of(root, group, version_2)) {
        tightest = std::min(*quota, tightest.value_or(INT_MAX));
      }
    }
  }
  return tightest;
}

}  // namespace tenon::cpu
