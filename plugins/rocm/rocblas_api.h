/* The few types, constants and functions of rocBLAS that the plugin uses, as few systems have its
 * headers. tests/platforms/rocblas.cpp holds these against the real ones. */
#ifndef TENON_ROCM_ROCBLAS_API_H
#define TENON_ROCM_ROCBLAS_API_H

#include <stddef.h>
#include <stdint.h>

enum {
  roc_status_success = 0,
  roc_status_not_implemented = 2,
  roc_status_memory_error = 5,

  roc_operation_none = 111,
  roc_operation_transpose = 112,
  roc_operation_conjugate_transpose = 113,

  roc_datatype_f16_r = 150,
  roc_datatype_f32_r = 151,
  roc_datatype_f64_r = 152,
  roc_datatype_f32_c = 154,
  roc_datatype_f64_c = 155,
  roc_datatype_bf16_r = 168,

  roc_atomics_not_allowed = 0,
  roc_gemm_algo_standard = 0
};

/* Each gives a status, but for the last. Handles and streams are pointers, and enumerations ints.
 */
typedef int RocCreateHandle(void** handle);
typedef int RocDestroyHandle(void* handle);
typedef int RocSetStream(void* handle, void* stream);
typedef int RocSetAtomicsMode(void* handle, int mode);
typedef int RocGetVersionString(char* text, size_t bytes);
/** d = alpha * a @ b + beta * c */
typedef int RocGemmStridedBatchedEx(void* handle, int a_operation, int b_operation, int32_t m,
                                    int32_t n, int32_t k, const void* alpha, const void* a,
                                    int a_type, int32_t a_leading, int64_t a_stride, const void* b,
                                    int b_type, int32_t b_leading, int64_t b_stride,
                                    const void* beta, const void* c, int c_type, int32_t c_leading,
                                    int64_t c_stride, void* d, int d_type, int32_t d_leading,
                                    int64_t d_stride, int32_t batch, int sums_type, int algorithm,
                                    int32_t solution, uint32_t flags);
typedef const char* RocStatusToString(int status);

#endif
