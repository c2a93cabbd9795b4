// How a run notices that the host wants it to end.
#pragma once

#include "core/error.hpp"

namespace tenon::graph {

/// The flag is the thread's, and may be null.
inline void check_not_stopped(const std::uint8_t* flag) {
  if (flag != nullptr && __atomic_load_n(flag, __ATOMIC_RELAXED) != 0) {
    core::fail(ErrorCode::stopped, "the run was stopped; what it had written by then stays");
  }
}

}  // namespace tenon::graph
