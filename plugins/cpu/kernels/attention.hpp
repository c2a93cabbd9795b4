// The CPU's kernels for embedding and attention. That of linear is with matmul's.
#pragma once

#include <tenon/c/plugin.h>

#include "vector/target.hpp"

namespace tenon::cpu {

void register_attention(TenonRegistry* registry, Target target);

}  // namespace tenon::cpu
