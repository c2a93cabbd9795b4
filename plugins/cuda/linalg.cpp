// The kernels of cholesky, solve, solve_triangular, eigh and eigvalsh. The libraries work in place,
// so each input is copied to column-major matrices, which also casts and broadcasts it.
#include <climits>
#include <optional>
#include <tenon/dtype_info.hpp>
#include <tenon/ops/axes.hpp>
#include <tenon/ops/linalg.hpp>
#include <tenon/ops/manipulation.hpp>
#include <tenon/ops/operators.hpp>
#include <tenon/ops/views.hpp>

#include "findings.hpp"
#include "kernels/whole_call.hpp"
#include "toolkit.hpp"

namespace tenon::cuda {
namespace {

using support::not_definite;
using support::not_finite;
using support::singular;
constexpr support::Failure not_converged = "kept cuSOLVER from converging";

/// A copy for a library to work on.
struct Work {
  Work(const LibraryCall& call, const Tensor& source, Shape batch, DType dtype) {
    const std::int64_t rows = source.size(-2);
    const std::int64_t columns = source.size(-1);
    batch.push_back(columns);
    batch.push_back(rows);
    tensor = matrix_transpose(call.runtime().empty(batch, dtype, call.device()));
    copy(tensor, source);
    matrices = {.data = tensor.raw()->data,
                .dtype = dtype,
                .rows = static_cast<int>(rows),
                .columns = static_cast<int>(columns),
                .count = tensor.size() / (rows * columns),
                .bytes = rows * columns * gpu::bytes_of(dtype)};
  }

  Tensor tensor;
  Matrices matrices{};
};

/// Queues one of the kernels that have a thread for each element of square matrices.
template <class... More>
void sweep(const LibraryCall& call, const char* function, const Matrices& a, const More&... more) {
  const std::int64_t n = a.rows;
  call.run(function, a.dtype, a.count * n * n, a.data, n, a.count, more...);
}

bool cholesky(const gpu::WholeCall& whole, const LibraryCall& call, Toolkit& toolkit) {
  Solver* const solver = toolkit.solver(call.device().index());
  if (solver == nullptr) return false;
  // The upper factor is the transpose of the transpose's lower one, which cuSOLVER finds faster.
  const auto turned = [&](const Tensor& x) {
    return whole.attribute<bool>("upper") ? matrix_transpose(x) : x;
  };
  const Tensor result = whole.output();
  const Work a(call, turned(whole.input(0)), batch_of(result), result.dtype());
  const Findings findings(a.tensor, {not_finite, not_definite});
  sweep(call, "screen_hermitian", a.matrices, findings[0]);
  solver->cholesky(call, a.matrices, findings[1]);
  sweep(call, "clear_upper", a.matrices);
  findings.raise("x", whole.input(0));
  copy(result, turned(a.tensor));
  return true;
}

/// What solve and solve_triangular share. `run(a, b, findings)` replaces b with the solutions.
template <class Run>
bool solve_systems(const gpu::WholeCall& whole, const LibraryCall& call, const Run& run) {
  const Tensor x1 = whole.input(0);
  const bool is_vector = whole.input(1).ndim() == 1;
  const auto as_matrix = [&](const Tensor& x) { return is_vector ? expand_dims(x, -1) : x; };
  const Tensor result = as_matrix(whole.output());
  if (result.size(-1) > INT_MAX) return false;

  // With one matrix, all the right sides are columns of one system.
  const std::int64_t columns = result.size() / result.size(-2);
  const bool is_shared = x1.size() == x1.size(-1) * x1.size(-1) && columns <= INT_MAX;
  const Work a(call, x1, batch_of(is_shared ? x1 : result), result.dtype());
  const Work b(call, as_matrix(whole.input(1)), batch_of(result), result.dtype());
  Matrices sides = b.matrices;
  if (is_shared) {
    sides.columns = static_cast<int>(columns);
    sides.bytes *= std::exchange(sides.count, 1);
  }

  // What is not finite is no error here, but makes that system's solution NaN.
  const Findings findings(a.tensor, {nullptr, singular});
  const Findings of_sides(b.tensor, {nullptr});
  const std::int64_t size = result.size() / b.matrices.count;
  call.run("screen_general", sides.dtype, result.size(), sides.data, size, result.size(),
           of_sides[0]);
  run(a.matrices, sides, findings);
  sweep(call, "screen_pivots", a.matrices, findings[0]);
  call.run("invalidate_solutions", sides.dtype, result.size(), sides.data, size, result.size(),
           of_sides[0], findings[0], is_shared);
  findings.raise("x1", x1);
  copy(result, b.tensor);
  return true;
}

bool solve(const gpu::WholeCall& whole, const LibraryCall& call, Toolkit& toolkit) {
  Solver* const solver = toolkit.solver(call.device().index());
  if (solver == nullptr) return false;
  Blas* const blas = toolkit.blas(call.device().index());
  return solve_systems(whole, call, [&](const auto& a, const auto& b, const Findings& findings) {
    const std::int64_t size = std::int64_t{a.rows} * a.rows;
    call.run("screen_general", a.dtype, size * a.count, a.data, size, size * a.count, findings[0]);
    if (blas != nullptr && b.suit_a_batched_routine()) {
      blas->solve(call, a, b, findings[1]);
    } else {
      solver->solve(call, a, b, findings[1]);
    }
  });
}

bool solve_triangular(const gpu::WholeCall& whole, const LibraryCall& call, Toolkit& toolkit) {
  Blas* const blas = toolkit.blas(call.device().index());
  if (blas == nullptr) return false;
  const auto upper = whole.attribute<bool>("upper");
  return solve_systems(whole, call, [&](const auto& a, const auto& b, const Findings& findings) {
    sweep(call, "screen_triangular", a, findings[0], findings[1], upper,
          whole.attribute<bool>("unit_diagonal"));
    blas->divide(call, b, {.upper = upper}, a);
  });
}

/// eigh and eigvalsh. With b = L L^H, the problem x v = λ b v is the plain one of L^-1 x L^-H,
/// whose eigenvectors are L^H v. cuSOLVER's own routine for that takes no batch.
bool diagonalize(const gpu::WholeCall& whole, const LibraryCall& call, Toolkit& toolkit) {
  const TenonCall& raw = *call.raw();
  const bool is_generalized = raw.input_count > 1 && raw.inputs[1] != nullptr;
  const bool with_vectors = raw.output_count > 1;
  Solver* const solver = toolkit.solver(call.device().index());
  Blas* const blas = is_generalized ? toolkit.blas(call.device().index()) : nullptr;
  if (solver == nullptr || (is_generalized && blas == nullptr)) return false;

  const Tensor x = whole.input(0);
  const Tensor values = whole.output();
  const DType dtype = is_generalized ? result_type(x.dtype(), whole.input(1).dtype()) : x.dtype();
  const std::int64_t n = x.size(-1);
  const std::int64_t kept = values.size(-1);
  Shape shape = values.shape();
  shape[-1] = n;
  const Shape batch = std::span(shape.data(), shape.size() - 1);

  const Work a(call, x, batch, dtype);
  const Findings findings(a.tensor, {not_finite, support::overflows, not_converged});
  sweep(call, "screen_hermitian", a.matrices, findings[0]);
  std::optional<Work> b;
  if (is_generalized) {
    const Matrices& factor = b.emplace(call, whole.input(1), batch, dtype).matrices;
    const Findings of_b(b->tensor, {not_finite, not_definite});
    sweep(call, "screen_hermitian", factor, of_b[0]);
    solver->cholesky(call, factor, of_b[1]);
    of_b.raise("b", whole.input(1));
    blas->divide(call, a.matrices, {}, factor);
    blas->divide(call, a.matrices, {.adjoint = true, .on_the_right = true}, factor);
    // The quotient may overflow, and is Hermitian only up to rounding.
    sweep(call, "screen_hermitian", a.matrices, findings[1]);
  }

  const Tensor all_values = call.runtime().empty(shape, values.dtype(), call.device());
  solver->diagonalize(call, a.matrices,
                      {all_values.raw()->data, static_cast<int>(kept), with_vectors}, findings[2]);
  findings.raise("x", a.tensor);
  copy(values, slice(all_values, -1, {0, kept}));
  if (!with_vectors) return true;

  Matrices vectors = a.matrices;
  vectors.columns = static_cast<int>(kept);
  if (b) blas->divide(call, vectors, {.adjoint = true}, b->matrices);
  call.run("normalize_columns", dtype, vectors.count * kept * whole.properties().warp_size,
           vectors.data, n, vectors.count, kept);
  copy(Tensor::share(raw.outputs[1]), slice(a.tensor, -1, {0, kept}));
  return true;
}

/// Of one matrix and of a batch, which take different routines. Their lower triangles are definite.
template <Tensor (*op)(const Tensor& a, const Tensor& b)>
Tensor linalg_sample(gpu::SampleOperands& operands) {
  const auto flat_result = [&](const Shape& shape) {
    const Tensor a = operands(shape, 8);
    return reshape(op(a, operands(shape)), {-1});
  };
  const Tensor single = flat_result({5, 5});
  return concat({single, flat_result({3, 4, 4})});
}

Tensor factored(const Tensor& a, const Tensor& /*b*/) { return tenon::cholesky(a); }
Tensor solved(const Tensor& a, const Tensor& b) { return tenon::solve(a, b); }
Tensor divided(const Tensor& a, const Tensor& b) { return tenon::solve_triangular(a, b); }
Tensor eigenvalues(const Tensor& a, const Tensor& /*b*/) { return eigvalsh(a); }
Tensor scaled_eigenvectors(const Tensor& a, const Tensor& /*b*/) {
  const auto [values, vectors] = eigh(a);
  return abs(vectors) * expand_dims(values, -2);
}

constexpr gpu::LibraryUse cholesky_use{"cholesky", linalg_sample<factored>};
constexpr gpu::LibraryUse solve_use{"solve", linalg_sample<solved>};
constexpr gpu::LibraryUse triangular_use{"solve_triangular", linalg_sample<divided>};
constexpr gpu::LibraryUse eigh_use{"eigh", linalg_sample<scaled_eigenvectors>};
constexpr gpu::LibraryUse eigvalsh_use{"eigvalsh", linalg_sample<eigenvalues>};

template <bool (*kernel)(const gpu::WholeCall&, const LibraryCall&, Toolkit&),
          const gpu::LibraryUse& use>
bool in_library(gpu::Gpu& gpu, TenonCall& call) {
  if (call.outputs[0]->count == 0) return true;
  Toolkit& toolkit = toolkit_of(gpu);
  const int device = call.device.index;
  const bool is_in_blas = &use == &triangular_use;
  if (is_in_blas ? toolkit.blas(device) == nullptr : toolkit.solver(device) == nullptr)
    return false;
  return gpu.library_checks().run(
      call, is_in_blas ? "cuBLAS" : "cuSOLVER", use, wider_dtype(call), [&] {
        const Scope scope = toolkit.enter(device);
        return kernel({Context(&call), gpu}, LibraryCall(gpu, call), toolkit);
      });
}

}  // namespace

void register_linalg(const gpu::Registration& registration) {
  const KernelOptions options{.dtypes = DType::float32 | DType::float64 | dtypes::complex};
  registration.kernel("cholesky", in_library<cholesky, cholesky_use>, options);
  registration.kernel("solve", in_library<solve, solve_use>, options);
  registration.kernel("solve_triangular", in_library<solve_triangular, triangular_use>, options);
  registration.kernel("eigh", in_library<diagonalize, eigh_use>, options);
  registration.kernel("eigvalsh", in_library<diagonalize, eigvalsh_use>, options);
}

}  // namespace tenon::cuda
