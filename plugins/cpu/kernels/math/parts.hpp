// The files among which the mathematical kernels are divided, to keep each quick to compile.
#pragma once

#include <tenon/c/plugin.h>

#include "vector/target.hpp"

namespace tenon::cpu {

/// These two are part of register_exponential.
void register_logarithms(TenonRegistry* registry, Target target);
void register_powers(TenonRegistry* registry, Target target);

/// This is part of register_trigonometric.
void register_inverse_trigonometric(TenonRegistry* registry, Target target);

}  // namespace tenon::cpu
