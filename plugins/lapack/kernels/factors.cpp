// cholesky and qr.
#include "algorithms/householder.hpp"
#include "algorithms/range.hpp"
#include "algorithms/triangular.hpp"
#include "kernels/kernels.hpp"

namespace tenon::lapack {
namespace {

/// A row-major lower triangle reads as the upper one of conj(x), whose factor reads back as L.
template <class T>
void cholesky(Context context, Library& library, const Tensor& x, const Tensor& out) {
  const Shape shape = batch_of(x);
  const Staged factors(out, x);
  const Stack<T> a(factors);
  const Batch batch(context, library, shape, cost_of<T>(std::pow(a.rows(), 3) / 3));
  batch.run("x", [&](std::int64_t index, int /*lane*/, const Team& team) {
    if (!keep_upper_triangle(team, a[index])) return not_finite;
    return factor_cholesky(team, a[index]) ? nullptr : not_definite;
  });
  factors.deliver();
}

template <class T>
void qr(Context context, Library& library, const Tensor& x, const Tensor& q_out,
        const Tensor& r_out) {
  const Shape shape = batch_of(x);
  narrow(std::max(q_out.size(-1), x.size(-1)) * widest_panel);
  const Stack<T> a(dense_copy(transposed(x), x.dtype(), shape));
  const Staged q_staged(transposed(q_out));
  const Staged r_staged(r_out);
  const Stack<T> q(q_staged);
  const Stack<T> r_transposed(r_staged);
  const Int rows = a.rows();
  const Int stride = a[0].stride;
  const Int count = std::min(rows, a.columns());

  const Routines<T>& call = library.routines<T>();
  const bool is_blocked = suits_blocks(rows, a.columns());
  const Batch batch(context, library, shape,
                    cost_of<T>(1.5 * rows * count * (0.0 + a.columns() + q.columns())), is_blocked);
  const auto factor = [&](T* matrix, T* tau, T* work, Int size) {
    call.geqrf(rows, a.columns(), matrix, stride, tau, work, size);
  };
  const auto expand = [&](T* matrix, T* tau, T* work, Int size) {
    call.ungqr(rows, q.columns(), count, matrix, stride, tau, work, size);
  };
  const auto library_size = [&] {
    return std::max(workspace_size<T>([&](T* answer) { factor(a[0].data, answer, answer, -1); }),
                    workspace_size<T>([&](T* answer) { expand(q[0].data, answer, answer, -1); }));
  };
  const Int size = is_blocked ? 0 : library_size();
  const auto taus = batch.workspace<T>(count);
  const auto exponents = batch.workspace<int>(a.columns());
  const auto work = batch.workspace<T>(
      is_blocked ? Reflectors<T>::workspace_size(rows, a.columns(), q.columns()) : size);
  batch.run("x", [&](std::int64_t index, int lane, const Team& team) -> Failure {
    const Matrix<T> matrix = a[index];
    if (!is_finite(team, matrix)) return not_finite;
    // Scaling a column scales that of R, and leaves Q as it is.
    for_each_column(team, matrix, [&](Int j) {
      exponents[lane][j] = scale_if_extreme(matrix.some_columns(j, 1));
    });
    if (is_blocked) {
      const Reflectors<T> reflectors(team, matrix, work[lane]);
      reflectors.factor();
      reflectors.expand(q[index]);
    } else {
      factor(matrix.data, taus[lane], work[lane], size);
      std::copy(matrix.data, matrix.at(0, count), q[index].data);
      expand(q[index].data, taus[lane], work[lane], size);
    }
    for_each_column(team, matrix, [&](Int j) {
      const auto unit = std::ldexp(real_of<T>(1), exponents[lane][j]);
      for (Int i = 0; i < q.columns(); ++i) {
        r_transposed[index](j, i) = j < i ? 0 : matrix(i, j) * unit;
      }
    });
    for (Int j = count; j < q.columns(); ++j) q[index].column(j).normalise();
    return nullptr;
  });
  q_staged.deliver();
  r_staged.deliver();
}

}  // namespace

void register_factors(Registry& registry, LazyLibrary& library) {
  registry.kernel("cholesky", "cpu",
                  [&library](Context context, const Tensor& x, bool upper, const Tensor& out) {
                    with_type(x.dtype(), [&]<class T>() {
                      cholesky<T>(context, library.get(), upper ? transposed(x) : x,
                                  upper ? transposed(out) : out);
                    });
                  },
                  {.dtypes = decomposable});
  registry.kernel("qr", "cpu",
                  [&library](Context context, const Tensor& x, const Tensor& q, const Tensor& r) {
                    with_type(x.dtype(),
                              [&]<class T>() { qr<T>(context, library.get(), x, q, r); });
                  },
                  {.dtypes = decomposable});
}

}  // namespace tenon::lapack
