// Programs on so few elements that a plan would take longer than their steps.
#pragma once

#include <tenon/c/backend.h>

#include "vector/target.hpp"

namespace tenon::cpu {

/// Whether its operands are contiguous and either whole or single elements, and all its values fit
/// the first-level cache together.
bool is_small(const TenonProgram& program);

/// Runs such a program as one tile.
TenonError* run_small(Target target, const TenonProgram& program) noexcept;

}  // namespace tenon::cpu
