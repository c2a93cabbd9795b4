// The kernels of the ops on narrow weights.
#pragma once

#include <tenon/c/plugin.h>

#include "vector/target.hpp"

namespace tenon::cpu {

void register_decoding(TenonRegistry* registry, Target target);
void register_integer_matmul(TenonRegistry* registry, Target target);
void register_quantized_matmul(TenonRegistry* registry, Target target);

}  // namespace tenon::cpu
