// Reads the cgroup files.
#include "backend/cgroups.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace tenon::cpu {
namespace {

using Limit = std::optional<std::int64_t>;

/// Empty if there is no such file.
std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

/// Reads "AMOUNT UNIT" as so many units, rounded up. Where there is no limit, it is "max" or -1.
void tighten(Limit& tightest, const std::string& text) {
  std::istringstream fields(text);
  fields.imbue(std::locale::classic());
  std::int64_t amount = 0;
  std::int64_t unit = 0;
  if (!(fields >> amount >> unit) || amount <= 0 || unit <= 0) return;
  tightest = std::min(((amount - 1) / unit) + 1, tightest.value_or(INT64_MAX));
}

}  // namespace

CgroupLimits cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream memberships(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  const auto read = [&](const char* controller, const char* file) {
    return first_line(root + "/sys/fs/cgroup" + controller + group + "/" + file);
  };
  const auto has = [&](const char* name) {
    return ("," + controllers + ",").find(name) != std::string::npos;
  };
  while (std::getline(std::getline(std::getline(memberships, id, ':'), controllers, ':'), group)) {
    // The walk ends at the mount point, which in a container is the container's own group.
    for (std::size_t end = group.size(); end != std::string::npos; end = group.rfind('/')) {
      group.resize(end);
      if (controllers.empty()) {
        tighten(limits.processors, read("", "cpu.max"));
        tighten(limits.memory_bytes, read("", "memory.max") + " 1");
      }
      if (has(",cpu,")) {
        tighten(limits.processors,
                read("/cpu", "cpu.cfs_quota_us") + " " + read("/cpu", "cpu.cfs_period_us"));
      }
      if (has(",memory,")) {
        tighten(limits.memory_bytes, read("/memory", "memory.limit_in_bytes") + " 1");
      }
    }
  }
  return limits;
}

}  // namespace tenon::cpu
