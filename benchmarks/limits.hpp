// What the machine can do at most, on all of the runtime's threads.
#pragma once

#include <string>

namespace tenon::bench {

/// Adds the workloads limit/memcpy/`moment` and limit/multiply_add/`moment`.
void add_limits(const std::string& moment);

}  // namespace tenon::bench
