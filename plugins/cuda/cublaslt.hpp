// Products that add a bias, and apply relu, in cuBLASLt.
#pragma once

#include <cublasLt.h>

#include "api.hpp"
#include "cublas_types.hpp"

namespace tenon::cuda {

class FusedProducts {
 public:
  /// cuBLAS depends on cuBLASLt, whose functions are so found through it.
  explicit FusedProducts(support::Library cublas) : api_{cublas} {}

  /// What one call at a time may use. A handle of cuBLAS serves as one of cuBLASLt.
  struct Lent {
    cublasHandle_t handle;
    void* workspace;
    std::size_t workspace_bytes;
    CUstream stream;
  };

  /// For a product with a bias, whose sums are float32.
  [[nodiscard]] cublasStatus_t multiply(const Lent& lent, const Gemm& product, Types types,
                                        bool allows_narrow_sums) const;

 private:
  struct Functions {
    support::Library library;

    // NOLINTBEGIN(readability-identifier-naming)
    TENON_IMPORT(cublasLtMatmul);
    TENON_IMPORT(cublasLtMatmulAlgoGetHeuristic);
    TENON_IMPORT(cublasLtMatmulDescCreate);
    TENON_IMPORT(cublasLtMatmulDescDestroy);
    TENON_IMPORT(cublasLtMatmulDescSetAttribute);
    TENON_IMPORT(cublasLtMatmulPreferenceCreate);
    TENON_IMPORT(cublasLtMatmulPreferenceDestroy);
    TENON_IMPORT(cublasLtMatmulPreferenceSetAttribute);
    TENON_IMPORT(cublasLtMatrixLayoutCreate);
    TENON_IMPORT(cublasLtMatrixLayoutDestroy);
    TENON_IMPORT(cublasLtMatrixLayoutSetAttribute);
    // NOLINTEND(readability-identifier-naming)
  };

  Functions api_;
};

}  // namespace tenon::cuda
