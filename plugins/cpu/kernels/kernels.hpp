// The CPU's kernels, by family of ops.
#pragma once

#include <tenon/tenon.h>

#include <tenon/dtype.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

void register_elementwise(TenonRegistry* registry, Target target);
void register_comparison(TenonRegistry* registry, Target target);
void register_reductions(TenonRegistry* registry, Target target);

/// Registers a step of the elementwise engine.
void register_tile(TenonRegistry* registry, const char* op, DType dtype, TenonTileFunction tile);

/// Registers a kernel that carries out whole calls, for every dtype. Its state is a `const Target`.
void register_kernel(TenonRegistry* registry, const char* op, Target target,
                     TenonError* (*run)(void* state, TenonCall* call));

}  // namespace tenon::cpu
