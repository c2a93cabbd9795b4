// The CPU's kernels for attention and its gradient.
#pragma once

#include <tenon/c/plugin.h>

#include "vector/target.hpp"

namespace tenon::cpu {

void register_attention(TenonRegistry* registry, Target target);
void register_rotary(TenonRegistry* registry, Target target);

}  // namespace tenon::cpu
