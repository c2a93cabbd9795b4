// A mock cuBLASLt, in the same library as the mock libcuda.
#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include <cmath>
#include <cstring>
#include <map>

#include "elements.hpp"

#define REFUSAL CUBLAS_STATUS_INVALID_VALUE

namespace {

using mock::DType;

/// Any descriptor: the numbers that it was made with, and its attributes.
struct Settings {
  cudaDataType type{};
  std::int64_t rows = 0, columns = 0, leading = 0;
  std::map<int, std::int64_t> attributes{};

  template <class Handle>
  static Settings& of(Handle handle) {
    return *reinterpret_cast<Settings*>(handle);
  }
  [[nodiscard]] DType dtype() const {
    if (type == CUDA_R_32F) return DType::float32;
    return type == CUDA_R_16F ? DType::float16 : DType::bfloat16;
  }
  [[nodiscard]] std::int64_t index(std::int64_t matrix, std::int64_t row, std::int64_t column) {
    return (matrix * attributes[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET]) + (column * leading) +
           row;
  }
  [[nodiscard]] bool describes(const void* data) {
    const std::int64_t last =
        index(attributes[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] - 1, rows - 1, columns - 1);
    return leading >= rows && mock::is_on_device(data, dtype(), last + 1);
  }
};

template <class Handle>
cublasStatus_t make(Handle* handle, Settings settings = {}) {
  *handle = reinterpret_cast<Handle>(new Settings(std::move(settings)));
  return CUBLAS_STATUS_SUCCESS;
}

template <class Handle>
cublasStatus_t destroy(Handle handle) {
  delete &Settings::of(handle);
  return CUBLAS_STATUS_SUCCESS;
}

/// The header gives each attribute 4 or 8 bytes.
template <class Handle>
cublasStatus_t set(Handle handle, int attribute, const void* value, std::size_t bytes,
                   bool is_wide) {
  REQUIRE(bytes == (is_wide ? 8 : 4));
  std::memcpy(&(Settings::of(handle).attributes[attribute] = 0), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return make(layout, {type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t sums,
                                        cudaDataType_t factors) {
  REQUIRE(factors == CUDA_R_32F &&
          (sums == CUBLAS_COMPUTE_32F || sums == CUBLAS_COMPUTE_32F_FAST_TF32));
  mock_note("allows_tf32", sums == CUBLAS_COMPUTE_32F_FAST_TF32 ? 1 : 0);
  return make(operation);
}
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return make(preference);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy(layout);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return destroy(operation);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy(preference);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t bytes) {
  return set(layout, name, value, bytes, name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
}
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  return set(operation, name, value, bytes, name == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t bytes) {
  return set(preference, name, value, bytes, name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*operation*/, cublasLtMatrixLayout_t /*a*/,
    cublasLtMatrixLayout_t /*b*/, cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
    cublasLtMatmulPreference_t preference, int /*wanted*/,
    cublasLtMatmulHeuristicResult_t* /*results*/, int* found) {
  if (const int ordered = mock_enter(__func__)) return static_cast<cublasStatus_t>(ordered);
  const auto& attributes = Settings::of(preference).attributes;
  const auto mask = attributes.find(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
  mock_note(
      "allows_narrow_sums",
      mask == attributes.end() || mask->second != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE ? 1 : 0);
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* A, cublasLtMatrixLayout_t Adesc,
                              const void* B, cublasLtMatrixLayout_t Bdesc, const void* beta,
                              const void* /*C*/, cublasLtMatrixLayout_t /*Cdesc*/, void* D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t* /*algo*/,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  if (const int ordered = mock_enter(__func__)) return static_cast<cublasStatus_t>(ordered);
  auto &a = Settings::of(Adesc), &b = Settings::of(Bdesc), &d = Settings::of(Ddesc);
  auto& attributes = Settings::of(operation).attributes;
  const bool turns_a = attributes[CUBLASLT_MATMUL_DESC_TRANSA] != CUBLAS_OP_N;
  const bool turns_b = attributes[CUBLASLT_MATMUL_DESC_TRANSB] != CUBLAS_OP_N;
  const auto* const bias =
      reinterpret_cast<const void*>(attributes[CUBLASLT_MATMUL_DESC_BIAS_POINTER]);
  const std::int64_t depth = turns_a ? a.rows : a.columns;
  REQUIRE(mock_owner(mock_blas, handle, 1) == mock_current_device() &&
          mock_is_stream_of(mock_current_device(), stream) &&
          mock_owner(mock_memory, workspace, workspace_bytes) == mock_current_device());
  REQUIRE(a.describes(A) && b.describes(B) && d.describes(D) &&
          mock::is_on_device(bias, d.dtype(), d.rows));
  REQUIRE(a.rows * a.columns == d.rows * depth && b.rows * b.columns == depth * d.columns &&
          *static_cast<const float*>(beta) == 0);

  const bool has_relu = attributes[CUBLASLT_MATMUL_DESC_EPILOGUE] == CUBLASLT_EPILOGUE_RELU_BIAS;
  const auto element = [](Settings& layout, const void* data, bool turns, int64_t matrix,
                          int64_t row, int64_t column) {
    return mock::load(
        data, layout.dtype(),
        turns ? layout.index(matrix, column, row) : layout.index(matrix, row, column));
  };
  for (std::int64_t i = 0;
       i < d.attributes[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] * d.rows * d.columns; ++i) {
    const std::int64_t row = i % d.rows, column = i / d.rows % d.columns,
                       matrix = i / d.rows / d.columns;
    double sum = 0;
    for (std::int64_t k = 0; k < depth; ++k)
      sum += element(a, A, turns_a, matrix, row, k) * element(b, B, turns_b, matrix, k, column);
    sum = (sum * *static_cast<const float*>(alpha)) + mock::load(bias, d.dtype(), row);
    const bool is_cut = sum < 0 || (std::isnan(sum) && mock_read("relu_loses_nan") != 0);
    mock::store(D, d.dtype(), d.index(matrix, row, column), has_relu && is_cut ? 0 : sum);
  }
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
