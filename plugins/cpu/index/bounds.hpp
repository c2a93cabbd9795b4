// The vector loop that looks for an index out of range.
#pragma once

#include <cstdint>

#include "vector/target.hpp"

namespace tenon::cpu {

/// Whether any lies outside [lowest, highest]. In a range longer than 2^63, it may be wrongly true.
bool any_outside(Target target, const std::uint64_t* indices, std::int64_t count,
                 std::uint64_t lowest, std::uint64_t highest);

}  // namespace tenon::cpu
