// The kernels of convolution, pool and unpool.
#pragma once

#include <tenon/c/plugin.h>

#include "vector/target.hpp"

namespace tenon::cpu {

void register_convolution(TenonRegistry* registry, Target target);

}  // namespace tenon::cpu
