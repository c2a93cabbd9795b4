// Gathers a program's arithmetic steps into expressions, and writes their instructions.
#pragma once

#include "engine/schedule.hpp"

namespace tenon::cpu {

/// Once it is known which values are uniform. Each arithmetic step that varies becomes the root of
/// an expression or a part of one, and what an expression reads then lasts until its root.
void write_expressions(Schedule& schedule, Arena& arena);

}  // namespace tenon::cpu
