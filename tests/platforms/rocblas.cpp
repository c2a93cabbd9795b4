// Compiles only if the ROCm plugin's own declarations agree with rocBLAS's headers.
#if __has_include(<rocblas/rocblas.h>)
#include <rocblas/rocblas.h>

#include <type_traits>

#include "rocm/rocblas_api.h"

namespace {

/// A handle is any pointer to the plugin, and an enumeration an int.
template <class Own, class Real>
constexpr bool passes_as =
    std::is_same_v<Own, Real> ||
    (std::is_same_v<Own, int> && std::is_enum_v<Real> && sizeof(Real) == sizeof(int)) ||
    (std::is_same_v<Own, void*> &&
     (std::is_same_v<Real, rocblas_handle> || std::is_same_v<Real, hipStream_t>)) ||
    (std::is_same_v<Own, void**> && std::is_same_v<Real, rocblas_handle*>);

template <class Own, class Real>
constexpr bool agrees = false;
template <class OwnResult, class... Own, class RealResult, class... Real>
constexpr bool agrees<OwnResult(Own...), RealResult(Real...)> =
    passes_as<OwnResult, RealResult> && (passes_as<Own, Real> && ...);

static_assert(agrees<RocCreateHandle, decltype(rocblas_create_handle)>);
static_assert(agrees<RocDestroyHandle, decltype(rocblas_destroy_handle)>);
static_assert(agrees<RocGemmStridedBatchedEx, decltype(rocblas_gemm_strided_batched_ex)>);
static_assert(agrees<RocGetVersionString, decltype(rocblas_get_version_string)>);
static_assert(agrees<RocSetAtomicsMode, decltype(rocblas_set_atomics_mode)>);
static_assert(agrees<RocSetStream, decltype(rocblas_set_stream)>);
static_assert(agrees<RocStatusToString, decltype(rocblas_status_to_string)>);

#define SAME(name) static_assert(int{roc_##name} == int{rocblas_##name})
SAME(status_success);
SAME(status_not_implemented);
SAME(status_memory_error);
SAME(operation_none);
SAME(operation_transpose);
SAME(operation_conjugate_transpose);
SAME(datatype_f16_r);
SAME(datatype_f32_r);
SAME(datatype_f64_r);
SAME(datatype_f32_c);
SAME(datatype_f64_c);
SAME(datatype_bf16_r);
SAME(atomics_not_allowed);
SAME(gemm_algo_standard);

}  // namespace
#endif
