// How much elementwise work is worth another thread.
#pragma once

#include <tenon/c/backend.h>

#include <algorithm>
#include <cstdint>

namespace tenon::cpu {

/// Its address is the state of the tile kernels that were registered as light.
inline char light_kernel;

/// The cost of a grain of work, in which copying a byte counts as 1.
inline constexpr std::int64_t grain_cost = 32 << 10;

/// The cost of a step for one element of `size` bytes. A kernel that is not known to be light, as
/// an outsider's is not, counts as much as `exp` does.
inline std::int64_t cost_of(const TenonStep& step, std::int64_t size) {
  const bool is_light = step.kernel == nullptr || step.kernel->state == &light_kernel;
  return is_light ? size : std::max<std::int64_t>(16, 2 * size);
}

}  // namespace tenon::cpu
