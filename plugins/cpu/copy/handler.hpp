// The CPU's copy handler: every dtype pair, in any layout.
#pragma once

#include <tenon/c/plugin.h>

#include "vector/target.hpp"

namespace tenon::cpu {

void register_copy_handler(TenonRegistry* registry, Target target);

}  // namespace tenon::cpu
