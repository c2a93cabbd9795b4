// The record of the matrix exponential: a Taylor series of a scaled matrix, squared back.
#include "ops/linalg/matrices.hpp"

namespace tenon::ops::linalg {
namespace {

/// The binary logarithm of each matrix's 1-norm, with its two axes kept. It is -inf if an element
/// is not finite.
Tensor log_norm(const Tensor& x) {
  // Neither a magnitude nor a sum of these overflows.
  const double share = 0.5 / static_cast<double>(x.size(-1));
  const Tensor norm = largest(sum(abs(x.detach() * share), -2, {.keepdims = true}), -1);
  return log2(where(isfinite(norm), norm, 0)) - std::log2(share);
}

/// The least k >= 0 with a norm of at most 2^k.
Tensor halvings_for(const Tensor& x) { return maximum(ceil(log_norm(x)), 0); }

/// exp(x) - I up to the term `terms - 1`, from x, x^2 and x^3, in Horner's form in x^4.
Tensor taylor_series(const std::array<Tensor, 3>& powers, int terms) {
  const Tensor fourth = matmul(powers[1], powers[1]);
  const Tensor identity = astype(diagonal_mask(fourth), fourth.dtype());
  Tensor total;
  for (int first = terms - 4; first >= 0; first -= 4) {
    const auto coefficient = [&](int k) { return 1 / std::tgamma(first + k + 1); };
    Tensor block =
        powers[2] * coefficient(3) + powers[1] * coefficient(2) + powers[0] * coefficient(1);
    if (first != 0) block = block + identity * coefficient(0);
    total = total.defined() ? matmul(fourth, total, {.addend = block}) : block;
  }
  return total;
}

/// Squares I + rest, as often as each matrix needs. A 1 of the diagonal stays apart for as long as
/// that element is near it, so a slow rate beside a fast one is not rounded away.
Tensor squared(Tensor rest, const Tensor& times) {
  const Tensor identity = astype(diagonal_mask(rest), rest.dtype());
  Tensor ones = ones_like(real(diagonal(rest)));
  const auto most = max(times).item<int>();
  for (int done = 0; done < most; ++done) {
    const Tensor joining = where(abs(diagonal(rest)) > 0.5, ones, 0);
    rest = rest + identity * as_row(joining);
    ones = ones - joining;
    const Tensor mixed =
        where(as_row(ones) + as_column(ones) == 0, 0, rest * (as_row(ones) + as_column(ones)));
    rest = where(times > done, matmul(rest, rest, {.addend = mixed}), rest);
  }
  return rest + identity * as_row(ones);
}

Tensor define_matrix_exp(const Tensor& x) {
  if (x.size() == 0) return clone(x);
  const Tensor halvings = halvings_for(x);
  const Tensor scaled = x * pow(2, -halvings);
  const Tensor square = matmul(scaled, scaled);
  const Tensor cube = matmul(square, scaled);
  // These bound the series too, and are far smaller for a matrix that is far from normal. Each
  // needless squaring would add to the error (Al-Mohy and Higham, 2009).
  const Tensor growth = maximum(log_norm(square) / 2, log_norm(cube) / 3);
  const Tensor spared = minimum(halvings, clip(floor(-growth), 0, 20));
  const Tensor factor = pow(2, spared);
  const int terms = real_dtype(x.dtype()) == DType::float32 ? 12 : 20;
  return squared(
      taylor_series(
          {scaled * factor, square * (factor * factor), cube * (factor * factor * factor)}, terms),
      halvings - spared);
}

/// The derivative at x in a direction is a block of the exponential of [[x, direction], [0, x]].
Tensor derivative(const Tensor& x, const Tensor& direction) {
  const std::int64_t size = x.size(-1);
  if (size == 0) return direction;
  // A large direction would only add squarings.
  const Tensor scale = pow(2, clip(halvings_for(direction), 0, 100));
  const Tensor blocks =
      concat({concat({x, direction / scale}, -1), concat({zeros_beside(x, x.shape()), x}, -1)}, -2);
  return from(before(matrix_exp(blocks), -2, size), -1, size) * scale;
}

}  // namespace

void register_exponential(Registry& registry) {
  registry.op("matrix_exp", "The exponential of a square matrix.")
      .input("x")
      .dtypes(decomposable)
      .shape(square_spec)
      .define(define_matrix_exp)
      .gradient([](const Tensor& grad, const Tensor& x) { return derivative(adjoint(x), grad); })
      .tangent([](const Tensor& tangent, const Tensor& x) { return derivative(x, tangent); })
      .batch(batch_leading)
      .sample({.shapes = {{3, 3}}, .low = -1, .high = 1})
      .sample({.shapes = {{2, 2, 2}}, .low = -0.25, .high = 0.25});
}

}  // namespace tenon::ops::linalg
