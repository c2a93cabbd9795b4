// Each iteration finds the best vectors among the current ones, their residuals and their last
// steps.
#include "lobpcg.hpp"

#include <stdexcept>
#include <tenon/tenon.hpp>

using tenon::Tensor;

namespace silicon {
namespace {

/// The inner product of each column of `a` with each of `b`.
Tensor overlap(const Tensor& a, const Tensor& b) {
  return matmul(matrix_transpose(a), b, {.conjugate_x1 = true});
}

/// The matrix q for which `basis @ q` is orthonormal. Near convergence the columns of a basis all
/// but depend on each other, which Cholesky would not survive, so such directions are left out.
Tensor orthonormalizer(const Tensor& basis) {
  const Tensor gram = overlap(basis, basis);
  const Tensor scales = rsqrt(maximum(real(diagonal(gram)), 1e-100));
  const Tensor row_scales = expand_dims(scales, 1);
  const auto [weights, directions] = eigh(row_scales * gram * scales);
  const tenon::Slice kept{.start = count_nonzero(weights < 1e-10).item<std::int64_t>()};
  return row_scales * slice(directions, 1, kept) * rsqrt(weights[kept]);
}

/// The lowest pairs within a basis, whose `image` under the operator is known. The vectors are
/// given as combinations of its columns.
tenon::EigResult rayleigh_ritz(const Tensor& basis, const Tensor& image, std::int64_t count) {
  const Tensor q = orthonormalizer(basis);
  const auto [values, vectors] =
      eigh(overlap(q, matmul(overlap(basis, image), q)), {.count = count});
  return {values, matmul(q, vectors)};
}

}  // namespace

tenon::EigResult lobpcg(const Operator& apply, const Operator& precondition, const Tensor& guess,
                        const LobpcgOptions& options) {
  const std::int64_t block = guess.size(1);
  const tenon::Slice wanted{.stop = options.count};
  const tenon::Slice added{.start = block};
  Tensor basis = guess;
  Tensor image = apply(guess);
  for (int iteration = 0; iteration < options.max_iterations; ++iteration) {
    const auto [values, mix] = rayleigh_ritz(basis, image, block);
    const Tensor vectors = matmul(basis, mix);
    const Tensor applied = matmul(image, mix);
    const Tensor residuals = applied - (vectors * values);
    const Tensor errors = sqrt(real(vecdot(residuals, residuals, 0)));
    if (max(errors[wanted]).item<double>() < options.tolerance) {
      return {values[wanted], slice(vectors, 1, wanted)};
    }
    // The operator is linear, so only the new directions cost an application of it.
    const Tensor directions = precondition(residuals);
    const Tensor steps = matmul(slice(basis, 1, added), mix[added]);
    const Tensor applied_steps = matmul(slice(image, 1, added), mix[added]);
    basis = tenon::concat({vectors, directions, steps}, 1);
    image = tenon::concat({applied, apply(directions), applied_steps}, 1);
  }
  throw std::runtime_error("lobpcg: the eigenvectors did not converge");
}

}  // namespace silicon
