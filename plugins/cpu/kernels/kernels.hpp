// The CPU's kernels, by family of ops.
#pragma once

#include <tenon/dtype.hpp>
#include <tenon/plugin/kernel_options.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

void register_arithmetic(TenonRegistry* registry, Target target);
void register_bitwise(TenonRegistry* registry, Target target);
void register_comparison(TenonRegistry* registry, Target target);
void register_creation(TenonRegistry* registry, Target target);
void register_exponential(TenonRegistry* registry, Target target);
void register_special_functions(TenonRegistry* registry, Target target);
void register_indexing(TenonRegistry* registry, Target target);
void register_products(TenonRegistry* registry, Target target);
void register_random(TenonRegistry* registry, Target target);
void register_reductions(TenonRegistry* registry, Target target);
void register_rounding(TenonRegistry* registry, Target target);
void register_scans(TenonRegistry* registry, Target target);
void register_sorting(TenonRegistry* registry, Target target);
void register_statistics(TenonRegistry* registry, Target target);
void register_trigonometric(TenonRegistry* registry, Target target);

/// Registers a step of the elementwise engine. A light one takes about as long as copying its
/// elements would, and so needs more of them to be worth a second thread.
void register_tile(TenonRegistry* registry, const char* op, DType dtype, TenonTileFunction tile,
                   bool is_light = false);

/// Registers a kernel that carries out whole calls. Its state is a `const Target`.
void register_kernel(TenonRegistry* registry, const char* op, Target target,
                     TenonError* (*run)(void* state, TenonCall* call),
                     const KernelOptions& options = {});

}  // namespace tenon::cpu
