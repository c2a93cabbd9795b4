// Compiles the file that includes it once for each Target, and chooses among the results.
//
//     #include <cstddef>  // Ordinary headers stay outside HWY_BEFORE/AFTER_NAMESPACE.
//
//     #define HWY_TARGET_INCLUDE "folder/this_file.cpp"
//     #include "vector/each_target.hpp"
//
//     HWY_BEFORE_NAMESPACE();
//     namespace tenon::cpu::HWY_NAMESPACE {
//     void scale(float* values, std::size_t count) { /* Highway's ops are hn::Mul and so on. */ }
//     }
//     HWY_AFTER_NAMESPACE();
//
//     #if HWY_ONCE
//     namespace tenon::cpu {
//     auto scale_function(Target target) { return TENON_FOR_TARGET(target, scale); }
//     }
//     #endif
//
// Every function in that namespace may use the target's instructions, so nothing there may run at
// load: its tables are constexpr. Vectors have a fixed size. The baseline's may have a single lane
// (HWY_TARGET == HWY_SCALAR), and then lack the ops that move data between lanes. On aarch64 the
// baseline is NEON. Such a file is slow to compile, so keep the C++ API of tensors out of it.
//
// There is no include guard, because each pass over the file must see this header anew.

#ifndef TENON_FOR_TARGET

#include "vector/target.hpp"

#define HWY_DISABLED_TARGETS                                                                 \
  (~(HWY_BASELINE_TARGETS | (TENON_WITH_AVX2 * HWY_AVX2) | (TENON_WITH_AVX512 * HWY_AVX3)) | \
   HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#define HWY_DISABLE_PCLMUL_AES
// Highway's assertions abort, and they need its library, which is not linked.
#define HWY_IS_DEBUG_BUILD 0

/// Whether the target being compiled has instructions for all that the kernels use: fused
/// multiply-add, float16 conversions that round to nearest, and shuffles by a table. x86's
/// baseline has not.
#define TENON_IS_FULL_TARGET \
  (HWY_ARCH_X86 ? HWY_TARGET <= HWY_AVX2 : HWY_ARCH_ARM_A64 && HWY_TARGET < HWY_EMU128)

namespace tenon::cpu {

/// A null function stands for a target that was not compiled.
template <class Function>
constexpr Function* for_target(Target target, Function* baseline, decltype(baseline) avx2,
                               decltype(baseline) avx512) {
  Function* const wide = target == Target::avx512 ? avx512 : avx2;
  return target != Target::baseline && wide != nullptr ? wide : baseline;
}

}  // namespace tenon::cpu

/// A pointer to HWY_NAMESPACE::function as it was compiled for `target`.
#define TENON_FOR_TARGET(target, function)                                                    \
  ::tenon::cpu::for_target(target, &HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
                           HWY_CHOOSE_AVX3(function))

#endif

#include <hwy/foreach_target.h>
// Only after foreach_target.h, which has by now compiled all targets but the baseline.
#include <hwy/highway.h>

namespace tenon::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
}
