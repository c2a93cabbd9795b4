/* A mock rocBLAS, in the same library as the mock HIP runtime. It computes in single precision, and
 * leaves any other product as it was. */
#include <stdio.h>

#include "../../../plugins/rocm/rocblas_api.h"
#include "mock.h"

#define REFUSAL 11
#define ENTER_HANDLE() \
  ENTER();             \
  REQUIRE(mock_owner(mock_blas, handle, 1) == mock_current_device())

typedef struct {
  void* stream;
  bool forbids_atomics;
} Handle;

int mock_current_device(void);
RocCreateHandle rocblas_create_handle;
RocDestroyHandle rocblas_destroy_handle;
RocGemmStridedBatchedEx rocblas_gemm_strided_batched_ex;
RocGetVersionString rocblas_get_version_string;
RocSetAtomicsMode rocblas_set_atomics_mode;
RocSetStream rocblas_set_stream;
RocStatusToString rocblas_status_to_string;

const char* rocblas_status_to_string(int status) { return status == 0 ? "fine" : "failed"; }

int rocblas_get_version_string(char* text, size_t bytes) {
  return snprintf(text, bytes, "1.2.3") < 0;
}

int rocblas_create_handle(void** handle) {
  ENTER();
  *handle = mock_make(mock_blas, mock_current_device(), sizeof(Handle));
  return 0;
}

int rocblas_destroy_handle(void* handle) {
  ENTER_HANDLE();
  mock_destroy(mock_blas, handle);
  return 0;
}

int rocblas_set_stream(void* handle, void* stream) {
  ENTER_HANDLE();
  ((Handle*)handle)->stream = stream;
  return 0;
}

int rocblas_set_atomics_mode(void* handle, int mode) {
  ENTER_HANDLE();
  ((Handle*)handle)->forbids_atomics = mode == roc_atomics_not_allowed;
  return 0;
}

static float element(const void* data, int operation, int64_t start, int64_t leading, int64_t row,
                     int64_t column) {
  return ((const float*)data)[start + (operation == roc_operation_none ? row + (column * leading)
                                                                       : column + (row * leading))];
}

int rocblas_gemm_strided_batched_ex(void* handle, int a_operation, int b_operation, int32_t m,
                                    int32_t n, int32_t k, const void* alpha, const void* a,
                                    int a_type, int32_t a_leading, int64_t a_stride, const void* b,
                                    int b_type, int32_t b_leading, int64_t b_stride,
                                    const void* beta, const void* c, int c_type, int32_t c_leading,
                                    int64_t c_stride, void* d, int d_type, int32_t d_leading,
                                    int64_t d_stride, int32_t batch, int sums_type, int algorithm,
                                    int32_t solution, uint32_t flags) {
  ENTER_HANDLE();
  const Handle own = *(Handle*)handle;
  REQUIRE(own.forbids_atomics && mock_is_stream_of(mock_current_device(), own.stream));
  REQUIRE(a_type == d_type && b_type == d_type && c_type == d_type &&
          (algorithm | solution | flags) == 0);
  REQUIRE(c == d && c_leading == d_leading && c_stride == d_stride);
  REQUIRE(sums_type == (d_type == roc_datatype_f16_r || d_type == roc_datatype_bf16_r
                            ? roc_datatype_f32_r
                            : d_type));
  mock_note("library_stream", (long long)own.stream);
  for (int64_t i = 0; i < (int64_t)batch * m * n && d_type == roc_datatype_f32_r; ++i) {
    const int64_t row = i % m, column = i / m % n, matrix = i / m / n;
    float sum = 0;
    for (int place = 0; place < k; ++place) {
      sum += element(a, a_operation, matrix * a_stride, a_leading, row, place) *
             element(b, b_operation, matrix * b_stride, b_leading, place, column);
    }
    float* result = (float*)d + (matrix * d_stride) + (column * d_leading) + row;
    const float kept = *(const float*)beta;
    *result = (*(const float*)alpha * sum) + (kept != 0 ? kept * *result : 0);
  }
  return 0;
}
