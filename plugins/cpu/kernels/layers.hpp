// The CPU's kernels for the activations and normalizations of neural networks.
#pragma once

#include <tenon/c/plugin.h>

#include "vector/target.hpp"

namespace tenon::cpu {

void register_layers(TenonRegistry* registry, Target target);

}  // namespace tenon::cpu
