// Matrix products, triangular systems and batches of small systems in cuBLAS.
#include "cublas.hpp"

#include <cublas_v2.h>

#include <algorithm>
#include <array>
#include <climits>
#include <complex>
#include <optional>
#include <tuple>

#include "pool.hpp"
#include "typed.hpp"

namespace tenon::cuda {
namespace {

using gpu::Gemm;

// The header overloads this function for C++, so its type cannot be deduced, only checked.
using BatchedGemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                   int, const void*, const void*, cudaDataType, int, long long,
                                   const void*, cudaDataType, int, long long, const void*, void*,
                                   cudaDataType, int, long long, int, cublasComputeType_t,
                                   cublasGemmAlgo_t);
static_assert(requires { static_cast<BatchedGemm*>(cublasGemmStridedBatchedEx); });

struct BlasApi {
  support::Library library;

  // NOLINTBEGIN(readability-identifier-naming)
  TENON_IMPORT(cublasCreate);
  TENON_IMPORT(cublasDestroy);
  TENON_IMPORT_AS(BatchedGemm, cublasGemmStridedBatchedEx);
  TENON_IMPORT(cublasGetStatusName);
  TENON_IMPORT(cublasSetMathMode);
  TENON_IMPORT(cublasSetStream);
  TENON_IMPORT(cublasSetWorkspace);
  TENON_IMPORT_TYPED(getrf_batched, cublas, getrfBatched);
  TENON_IMPORT_TYPED(getrs_batched, cublas, getrsBatched);
  TENON_IMPORT_TYPED(trsm, cublas, trsm_v2);
  TENON_IMPORT_TYPED(trsm_batched, cublas, trsmBatched);
  // NOLINTEND(readability-identifier-naming)
};

struct Types {
  cudaDataType elements;
  cublasComputeType_t sums;
};

std::optional<Types> types_of(DType dtype, bool tf32) {
  const cublasComputeType_t single = tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  switch (dtype) {
    case DType::float16: return Types{CUDA_R_16F, CUBLAS_COMPUTE_32F};
    case DType::bfloat16: return Types{CUDA_R_16BF, CUBLAS_COMPUTE_32F};
    case DType::float32: return Types{CUDA_R_32F, single};
    case DType::complex64: return Types{CUDA_C_32F, single};
    case DType::float64: return Types{CUDA_R_64F, CUBLAS_COMPUTE_64F};
    case DType::complex128: return Types{CUDA_C_64F, CUBLAS_COMPUTE_64F};
    default: return std::nullopt;
  }
}

cublasOperation_t operation_of(Gemm::Form form) {
  if (form == Gemm::Form::plain) return CUBLAS_OP_N;
  return form == Gemm::Form::transposed ? CUBLAS_OP_T : CUBLAS_OP_C;
}

/// cuBLAS prints a complaint about a wrong argument, so it must never see one. Its complex types
/// are aligned to their whole size, and a host's may not be.
bool is_valid(const Gemm& product) {
  const auto is_size = [](std::int64_t size) { return size >= 1 && size <= INT_MAX; };
  const auto fits = [&](const Gemm::Matrix& matrix, std::int64_t rows, std::int64_t columns) {
    return is_size(matrix.leading_stride) && matrix.batch_stride >= 0 &&
           matrix.leading_stride >= (matrix.form == Gemm::Form::plain ? rows : columns) &&
           reinterpret_cast<std::uintptr_t>(matrix.data) % size_of(product.dtype) == 0;
  };
  return std::ranges::all_of(std::array{product.m, product.n, product.k, product.batch}, is_size) &&
         fits(product.a, product.m, product.k) && fits(product.b, product.k, product.n) &&
         fits(product.c, product.m, product.n) && product.c.form == Gemm::Form::plain;
}

/// alpha or beta, in the precision of the sums. A real product reads the first part alone.
struct Factor {
  explicit Factor(std::complex<double> value) : wide(value), narrow(value) {}

  [[nodiscard]] const void* as(cublasComputeType_t sums) const {
    return sums == CUBLAS_COMPUTE_64F ? static_cast<const void*>(&wide) : &narrow;
  }

  alignas(16) std::complex<double> wide;
  alignas(8) std::complex<float> narrow;
};

constexpr const char* multiplying = "multiply matrices";
constexpr const char* solving = "solve a system";

/// All workspaces have one size, so that cuBLAS picks the same algorithm, and gives the same bits,
/// on every stream.
class Cublas final : public Blas {
 public:
  Cublas(const Api& cuda, support::Library library, BlasOptions options)
      : cuda_(cuda), api_{library}, options_(options), lanes_(cuda, options.device) {}

  bool gemm(CUstream stream, const Gemm& product) override {
    const std::optional<Types> types = types_of(product.dtype, options_.tf32);
    if (!types || !is_valid(product)) return false;
    const Loan lane = borrow(stream, multiplying);
    const auto& [a, b, c] = std::tie(product.a, product.b, product.c);
    const cublasStatus_t status = api_.cublasGemmStridedBatchedEx(
        *lane->handle, operation_of(a.form), operation_of(b.form), product.m, product.n, product.k,
        Factor(product.alpha).as(types->sums), a.data, types->elements, a.leading_stride,
        a.batch_stride, b.data, types->elements, b.leading_stride, b.batch_stride,
        Factor(product.beta).as(types->sums), c.data, types->elements, c.leading_stride,
        c.batch_stride, product.batch, types->sums, CUBLAS_GEMM_DEFAULT);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH)
      return false;
    check(status, multiplying);
    return true;
  }

  void divide(const LibraryCall& call, const Matrices& b, Divisor divisor,
              const Matrices& t) override {
    const Loan lane = call.with_room([&] { return borrow(call.cuda_stream(), solving); });
    const auto side = divisor.on_the_right ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT;
    const auto triangle = divisor.upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
    const auto form = divisor.adjoint ? CUBLAS_OP_C : CUBLAS_OP_N;
    const Factor factor(1.0);
    const Untyped one{const_cast<void*>(factor.as(types_of(t.dtype, false)->sums))};
    if (!b.suit_a_batched_routine()) {
      for (std::int64_t i = 0; i < b.count; ++i) {
        check(api_.trsm(t.dtype, *lane->handle, side, triangle, form, CUBLAS_DIAG_NON_UNIT, b.rows,
                        b.columns, one, t[i], t.rows, b[i], b.rows),
              solving);
      }
      return;
    }
    void** const divisors = call.addresses_of(t);
    void** const results = call.addresses_of(b);
    b.in_parts([&](std::int64_t first, int count) {
      check(api_.trsm_batched(t.dtype, *lane->handle, side, triangle, form, CUBLAS_DIAG_NON_UNIT,
                              b.rows, b.columns, one, Untyped{divisors + first}, t.rows,
                              Untyped{results + first}, b.rows, count),
            solving);
    });
  }

  void solve(const LibraryCall& call, const Matrices& a, const Matrices& b, int* infos) override {
    const Loan lane = call.with_room([&] { return borrow(call.cuda_stream(), solving); });
    void** const systems = call.addresses_of(a);
    void** const sides = call.addresses_of(b);
    int* const all_pivots = call.scratch<int>(a.count * a.rows);
    a.in_parts([&](std::int64_t first, int count) {
      const Untyped factors{systems + first};
      int* const pivots = all_pivots + (first * a.rows);
      check(api_.getrf_batched(a.dtype, *lane->handle, a.rows, factors, a.rows, pivots,
                               infos + first, count),
            solving);
      // Unlike every other info, this one is in the host's memory.
      int wrong_argument = 0;
      check(api_.getrs_batched(a.dtype, *lane->handle, CUBLAS_OP_N, a.rows, b.columns, factors,
                               a.rows, pivots, Untyped{sides + first}, b.rows, &wrong_argument,
                               count),
            solving);
    });
  }

 private:
  struct Lane {
    Lane(const Cublas& owner, const char* action)
        // The sizes that NVIDIA recommends.
        : bytes(std::size_t{owner.options_.generation >= 9 ? 32U : 4U} << 20U),
          workspace(owner.cuda_.cuMemFree,
                    [&](CUdeviceptr* made) {
                      owner.cuda_.check(owner.cuda_.cuMemAlloc(made, bytes), owner.options_.device,
                                        action);
                    }),
          handle(owner.api_.cublasDestroy, [&](cublasHandle_t* made) {
            owner.check(owner.api_.cublasCreate(made), action);
          }) {
      owner.check(
          owner.api_.cublasSetMathMode(
              *handle, owner.options_.tf32 ? CUBLAS_DEFAULT_MATH
                                           : CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
          action);
    }

    std::size_t bytes;
    Owned<CUdeviceptr> workspace;
    Owned<cublasHandle_t> handle;
  };
  using Loan = Pool<Lane, Blas>::Loan;

  Loan borrow(CUstream stream, const char* action) {
    return lanes_.borrow(
        stream, [&] { return std::make_unique<Lane>(*this, action); },
        [&](const Lane& lane) {
          // Setting the stream resets the workspace.
          check(api_.cublasSetStream(*lane.handle, stream), action);
          check(api_.cublasSetWorkspace(*lane.handle, reinterpret_cast<void*>(*lane.workspace),
                                        lane.bytes),
                action);
        });
  }

  void check(cublasStatus_t status, const char* action) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    fail_in_library(options_.device, action, api_.cublasGetStatusName(status),
                    status == CUBLAS_STATUS_ALLOC_FAILED);
  }

  const Api& cuda_;
  BlasApi api_;
  BlasOptions options_;
  Pool<Lane, Blas> lanes_;
};

}  // namespace

std::unique_ptr<Blas> make_blas(const Api& cuda, support::Library cublas, BlasOptions options) {
  return std::make_unique<Cublas>(cuda, cublas, options);
}

}  // namespace tenon::cuda
