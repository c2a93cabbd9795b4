// The elementwise engine: runs a program of tile functions and casts over operands in any layout.
#pragma once

#include <tenon/c/backend.h>

#include "vector/target.hpp"

namespace tenon::cpu {

TenonError* run_program(Target target, const TenonProgram& program) noexcept;

/// The same for a part of some other work, which has the threads already.
void run_on_this_thread(Target target, const TenonProgram& program);

}  // namespace tenon::cpu
