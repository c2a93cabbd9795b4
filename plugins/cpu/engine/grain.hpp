// How much elementwise work is worth another thread.
#pragma once

#include <tenon/c/backend.h>

#include <algorithm>
#include <cstdint>

namespace tenon::cpu {

/// The cost of a grain of work, in which copying a byte counts as 1.
inline constexpr std::int64_t grain_cost = 32 << 10;

/// The cost of a step for one element of `size` bytes. A kernel that is not light
/// counts as much as `exp` does.
inline std::int64_t cost_of(const TenonStep& step, std::int64_t size) {
  const bool is_light = step.kernel == nullptr || (step.kernel->flags & TENON_KERNEL_LIGHT) != 0;
  return is_light ? size : std::max<std::int64_t>(16, 2 * size);
}

}  // namespace tenon::cpu
