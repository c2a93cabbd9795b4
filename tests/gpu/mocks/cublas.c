/* A mock cuBLAS, in the same library as the mock libcuda. It multiplies in single and double
 * precision, and leaves the result of the 16-bit floats as it was. */
#include <complex.h>
#include <cublas_v2.h>
#include <stdatomic.h>
#include <threads.h>

#include "mock.h"

#define REFUSAL CUBLAS_STATUS_INVALID_VALUE
#define ENTER_HANDLE() \
  ENTER();             \
  REQUIRE(mock_current_device() >= 0 && mock_owner(mock_blas, handle, 1) == mock_current_device())

int mock_current_device(void);

/* The start of a workspace says who has used it. */
typedef struct {
  bool is_used;
  cudaStream_t stream;
} Workspace;

struct cublasContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream;
  Workspace* workspace;
  cublasMath_t mode;
  atomic_int calls_in_progress;
};

const char* cublasGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_ALLOC_FAILED ? "ALLOC_FAILED" : "ANOTHER_STATUS";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  ENTER();
  REQUIRE(mock_current_device() >= 0);
  *handle = mock_make(mock_blas, mock_current_device(), sizeof **handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  ENTER_HANDLE();
  mock_destroy(mock_blas, handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  ENTER_HANDLE();
  handle->mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  ENTER_HANDLE();
  handle->stream = stream;
  handle->workspace = NULL;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  ENTER_HANDLE();
  REQUIRE(mock_owner(mock_memory, workspace, bytes) == mock_current_device());
  REQUIRE((uintptr_t)workspace % 256 == 0 && bytes >= 16384);
  handle->workspace = workspace;
  return CUBLAS_STATUS_SUCCESS;
}

static double complex load(const void* data, cudaDataType type, long long index) {
  if (type == CUDA_R_32F) return ((const float*)data)[index];
  if (type == CUDA_R_64F) return ((const double*)data)[index];
  if (type == CUDA_C_32F) return ((const float complex*)data)[index];
  return ((const double complex*)data)[index];
}

static void store(void* data, cudaDataType type, long long index, double complex value) {
  if (type == CUDA_R_32F) ((float*)data)[index] = (float)value;
  if (type == CUDA_R_64F) ((double*)data)[index] = (double)value;
  if (type == CUDA_C_32F) ((float complex*)data)[index] = (float complex)value;
  if (type == CUDA_C_64F) ((double complex*)data)[index] = value;
}

typedef struct {
  const void* data;
  cudaDataType type;
  cublasOperation_t operation;
  long long leading;
  long long stride;
} Operand;

static double complex element(Operand x, int matrix, int row, int column) {
  const long long offset =
      x.operation == CUBLAS_OP_N ? row + (column * x.leading) : column + (row * x.leading);
  const double complex value = load(x.data, x.type, (matrix * x.stride) + offset);
  return x.operation == CUBLAS_OP_C ? conj(value) : value;
}

static double complex dot(Operand a, Operand b, int matrix, int row, int column, int k) {
  double complex sum = 0;
  for (int i = 0; i < k; ++i) sum += element(a, matrix, row, i) * element(b, matrix, i, column);
  return sum;
}

// NOLINTBEGIN(readability-identifier-naming)
cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
    const void* alpha, const void* A, cudaDataType Atype, int lda, long long strideA, const void* B,
    cudaDataType Btype, int ldb, long long strideB, const void* beta, void* C, cudaDataType Ctype,
    int ldc, long long strideC, int batch, cublasComputeType_t compute, cublasGemmAlgo_t algo) {
  ENTER_HANDLE();
  const int device = mock_current_device();
  REQUIRE(mock_is_stream_of(device, handle->stream) && algo == CUBLAS_GEMM_DEFAULT);
  REQUIRE(mock_owner(mock_memory, A, 1) == device && mock_owner(mock_memory, B, 1) == device &&
          mock_owner(mock_memory, C, 1) == device);
  REQUIRE(lda >= (transa == CUBLAS_OP_N ? m : k) && ldb >= (transb == CUBLAS_OP_N ? k : n) &&
          ldc >= m);
  REQUIRE(Atype == Ctype && Btype == Ctype);
  REQUIRE((compute == CUBLAS_COMPUTE_64F) == (Ctype == CUDA_R_64F || Ctype == CUDA_C_64F));

  Workspace* workspace = handle->workspace;
  REQUIRE(workspace != NULL);
  REQUIRE(!(mock_is_busy && workspace->is_used && workspace->stream != handle->stream));
  *workspace = (Workspace){true, handle->stream};
  const bool is_alone = ++handle->calls_in_progress == 1;
  thrd_sleep(&(struct timespec){.tv_nsec = 200000}, NULL);
  --handle->calls_in_progress;
  REQUIRE(is_alone);

  mock_note("allows_tf32",
            compute == CUBLAS_COMPUTE_32F_FAST_TF32 || (handle->mode & 0xf) != CUBLAS_DEFAULT_MATH);
  mock_note("allows_narrow_sums",
            (handle->mode & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) == 0);
  if (Ctype == CUDA_R_16F || Ctype == CUDA_R_16BF) return CUBLAS_STATUS_SUCCESS;

  const Operand a = {A, Atype, transa, lda, strideA};
  const Operand b = {B, Btype, transb, ldb, strideB};
  const double complex kept = load(beta, Ctype, 0);
  for (int i = 0; i < batch * m * n; ++i) {
    const int matrix = i / (m * n);
    const int column = i / m % n;
    const long long at = (matrix * strideC) + (column * (long long)ldc) + (i % m);
    const double complex sum = load(alpha, Ctype, 0) * dot(a, b, matrix, i % m, column, k);
    store(C, Ctype, at, kept != 0 ? sum + (kept * load(C, Ctype, at)) : sum);
  }
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
