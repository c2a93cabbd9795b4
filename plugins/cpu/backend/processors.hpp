// How many processors this process may use.
#pragma once

#include <optional>
#include <string>

namespace tenon::cpu {

/// The processors in the process's affinity mask, which is also oneTBB's limit on threads.
int allowed_processors();

/// The tightest CPU quota of the process's cgroups and their ancestors, version 1 or 2, rounded up
/// to whole processors. `root` is the folder that holds proc/ and sys/.
std::optional<int> processor_quota(const std::string& root = "");

}  // namespace tenon::cpu
