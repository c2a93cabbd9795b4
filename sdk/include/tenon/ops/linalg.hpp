// Linear algebra on the last two axes; the others are a batch. Decompositions take float32,
// float64, complex64 and complex128, and on the CPU need the plugin "lapack".
#pragma once

#include <optional>
#include <string>
#include <tenon/call.hpp>

namespace tenon {

struct CholeskyOptions {
  /// Reads the upper triangle and gives U with U^H U = x, in place of L with L L^H = x.
  bool upper = false;
  /// An existing tensor to write into.
  Tensor out{};
};

/// The triangular factor of a positive definite matrix, of which only that triangle is read.
inline Tensor cholesky(const Tensor& x, const CholeskyOptions& options = {}) {
  return detail::invoke<"cholesky">({detail::box(x)}, {{"upper", detail::box(options.upper)}},
                                    options.out);
}

struct LuFactorResult {
  /// U, and below the diagonal L.
  Tensor lu;
  /// Row i of L U is row permutation[i] of x.
  Tensor permutation;
  /// The permutation's: 1 or -1.
  Tensor sign;
};

/// The LU decomposition with row exchanges, packed in one matrix. A singular matrix has one too.
inline LuFactorResult lu_factor(const Tensor& x) {
  const auto results = detail::invoke_list<"lu_factor">({detail::box(x)});
  return {results[0], results[1], results[2]};
}

struct LuResult {
  Tensor p;
  Tensor l;
  Tensor u;
};

/// x = P L U, with a permutation matrix P, and ones on the diagonal of L.
inline LuResult lu(const Tensor& x) {
  const auto results = detail::invoke_list<"lu">({detail::box(x)});
  return {results[0], results[1], results[2]};
}

/// The determinant.
inline Tensor det(const Tensor& x) { return detail::invoke<"det">({detail::box(x)}); }

struct SlogdetResult {
  Tensor sign;
  Tensor logabsdet;
};

/// The determinant as sign * exp(logabsdet), which does not overflow.
inline SlogdetResult slogdet(const Tensor& x) {
  const auto results = detail::invoke_list<"slogdet">({detail::box(x)});
  return {results[0], results[1]};
}

/// The y with x1 @ y = x2. A 1-d x2 is a vector; otherwise the batches broadcast.
inline Tensor solve(const Tensor& x1, const Tensor& x2, const Into& into = {}) {
  return detail::invoke<"solve">({detail::box(x1), detail::box(x2)}, {}, into.out);
}

/// The inverse.
inline Tensor inv(const Tensor& x, const Into& into = {}) {
  return detail::invoke<"inv">({detail::box(x)}, {}, into.out);
}

struct TriangularOptions {
  /// Reads the upper triangle in place of the lower.
  bool upper = false;
  /// Takes the diagonal as ones, and does not read it.
  bool unit_diagonal = false;
  /// An existing tensor to write into.
  Tensor out{};
};

/// `solve` for a triangular x1.
inline Tensor solve_triangular(const Tensor& x1, const Tensor& x2,
                               const TriangularOptions& options = {}) {
  using detail::box;
  return detail::invoke<"solve_triangular">(
      {box(x1), box(x2)},
      {{"upper", box(options.upper)}, {"unit_diagonal", box(options.unit_diagonal)}}, options.out);
}

/// The inverse of a triangular matrix.
inline Tensor inv_triangular(const Tensor& x, const TriangularOptions& options = {}) {
  using detail::box;
  return detail::invoke<"inv_triangular">(
      {box(x)}, {{"upper", box(options.upper)}, {"unit_diagonal", box(options.unit_diagonal)}},
      options.out);
}

/// The product of `n` factors x, or of -n inverses.
inline Tensor matrix_power(const Tensor& x, std::int64_t n) {
  return detail::invoke<"matrix_power">({detail::box(x)}, {{"n", detail::box(n)}});
}

/// The exponential of a square matrix.
inline Tensor matrix_exp(const Tensor& x) { return detail::invoke<"matrix_exp">({detail::box(x)}); }

struct EigResult {
  Tensor eigenvalues;
  /// One in each column. Its element of largest magnitude is real and positive.
  Tensor eigenvectors;
};

struct EighOptions {
  /// A positive definite matrix, for the problem x v = λ b v with v^H b v = 1.
  Tensor b{};
  /// Gives only this many of the lowest.
  std::optional<std::int64_t> count{};
};

/// The eigenvalues of a Hermitian matrix, ascending, and its eigenvectors. It reads the lower
/// triangles.
inline EigResult eigh(const Tensor& x, const EighOptions& options = {}) {
  using detail::box;
  const auto results =
      detail::invoke_list<"eigh">({box(x), box(options.b)}, {{"count", box(options.count)}});
  return {results[0], results[1]};
}

/// The eigenvalues of `eigh`.
inline Tensor eigvalsh(const Tensor& x, const EighOptions& options = {}) {
  using detail::box;
  return detail::invoke<"eigvalsh">({box(x), box(options.b)}, {{"count", box(options.count)}});
}

/// The complex eigenvalues of any square matrix, by ascending real and then imaginary part, and
/// its eigenvectors. It has no gradient.
inline EigResult eig(const Tensor& x) {
  const auto results = detail::invoke_list<"eig">({detail::box(x)});
  return {results[0], results[1]};
}

/// The eigenvalues of `eig`.
inline Tensor eigvals(const Tensor& x) { return detail::invoke<"eigvals">({detail::box(x)}); }

struct QrOptions {
  /// "reduced", or "complete" for a square Q.
  std::string mode = "reduced";
};

struct QrResult {
  Tensor q;
  Tensor r;
};

/// x = Q R, with orthonormal columns in Q, and an upper triangular R whose diagonal is real.
inline QrResult qr(const Tensor& x, const QrOptions& options = {}) {
  const auto results =
      detail::invoke_list<"qr">({detail::box(x)}, {{"mode", detail::box(options.mode)}});
  return {results[0], results[1]};
}

struct SvdOptions {
  /// Makes U and Vh square.
  bool full_matrices = true;
};

struct SvdResult {
  Tensor u;
  Tensor s;
  Tensor vh;
};

/// x = U diag(S) Vh, with the singular values S descending.
inline SvdResult svd(const Tensor& x, const SvdOptions& options = {}) {
  const auto results = detail::invoke_list<"svd">(
      {detail::box(x)}, {{"full_matrices", detail::box(options.full_matrices)}});
  return {results[0], results[1], results[2]};
}

/// The singular values, descending.
inline Tensor svdvals(const Tensor& x) { return detail::invoke<"svdvals">({detail::box(x)}); }

/// The Moore-Penrose pseudoinverse. Singular values up to `rtol` times the largest count as 0. That
/// is a number or one for each matrix, and by default max(rows, columns) times the dtype's epsilon.
inline Tensor pinv(const Tensor& x, const Operand& rtol = {}) {
  return detail::invoke<"pinv">({detail::box(x), rtol.raw()});
}

/// The shortest of the y that bring x1 @ y closest to x2. The shapes are as in `solve`, but x1 need
/// not be square, and `rtol` is as in `pinv`.
inline Tensor lstsq(const Tensor& x1, const Tensor& x2, const Operand& rtol = {}) {
  return detail::invoke<"lstsq">({detail::box(x1), detail::box(x2), rtol.raw()});
}

/// How many singular values do not count as 0 in `pinv`.
inline Tensor matrix_rank(const Tensor& x, const Operand& rtol = {}) {
  return detail::invoke<"matrix_rank">({detail::box(x), rtol.raw()});
}

struct VectorNormOptions {
  /// Keeps the reduced axes, with size 1.
  bool keepdims = false;
  /// 0 counts the elements that are not zero, and an infinity picks an extreme magnitude.
  double ord = 2;
  /// An existing tensor to write into.
  Tensor out{};
};

/// sum(abs(x) ^ ord) ^ (1 / ord) along some axes, by default all. It does not overflow or
/// underflow early.
inline Tensor vector_norm(const Tensor& x, const Axes& axis = {},
                          const VectorNormOptions& options = {}) {
  using detail::box;
  return detail::invoke<"vector_norm">(
      {box(x)},
      {{"axis", box(axis)}, {"keepdims", box(options.keepdims)}, {"ord", box(options.ord)}},
      options.out);
}

struct MatrixNormOptions {
  /// Keeps the last two axes, with size 1.
  bool keepdims = false;
  /// "fro", "nuc" (the sum of the singular values), or the largest singular value ("2"), column
  /// sum ("1") or row sum ("inf"). "-2", "-1" and "-inf" give the smallest.
  std::string ord = "fro";
  /// An existing tensor to write into.
  Tensor out{};
};

/// A norm of each matrix.
inline Tensor matrix_norm(const Tensor& x, const MatrixNormOptions& options = {}) {
  using detail::box;
  return detail::invoke<"matrix_norm">(
      {box(x)}, {{"keepdims", box(options.keepdims)}, {"ord", box(options.ord)}}, options.out);
}

struct TraceOptions {
  /// As in `sum`.
  std::optional<DType> dtype{};
};

/// The sum of the main diagonal, or of one `offset` above it.
inline Tensor trace(const Tensor& x, std::int64_t offset = 0, const TraceOptions& options = {}) {
  using detail::box;
  return detail::invoke<"trace">({box(x)},
                                 {{"offset", box(offset)}, {"dtype", box(options.dtype)}});
}

/// The matrix of the products of two vectors' elements.
inline Tensor outer(const Tensor& x1, const Tensor& x2, const Into& into = {}) {
  return detail::invoke<"outer">({detail::box(x1), detail::box(x2)}, {}, into.out);
}

/// The cross product along an axis of size 3; the others broadcast.
inline Tensor cross(const Tensor& x1, const Tensor& x2, Axis axis = {}) {
  using detail::box;
  return detail::invoke<"cross">({box(x1), box(x2)}, {{"axis", box(axis)}});
}

}  // namespace tenon
