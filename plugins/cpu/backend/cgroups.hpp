// The tightest limits of the process's cgroups and their ancestors, version 1 or 2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tenon::cpu {

struct CgroupLimits {
  /// The CPU quota, rounded up to whole processors.
  std::optional<std::int64_t> processors;
  std::optional<std::int64_t> memory_bytes;
};

/// `root` is the folder that holds proc/ and sys/.
CgroupLimits cgroup_limits(const std::string& root = "");

}  // namespace tenon::cpu
