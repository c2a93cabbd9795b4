// cholesky, lu_factor and qr.
#include <atomic>
#include <numeric>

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
  const Batch batch(context, library, shape, team_cost<T>(std::pow(a.rows(), 3) / 3));
  batch.run("x", [&](std::int64_t index, int /*lane*/, const Team& team) {
    if (!keep_upper_triangle(team, a[index])) return not_finite;
    return factor_cholesky(team, a[index]) ? nullptr : not_definite;
  });
  factors.deliver();
}

template <class T>
void lu_factor(Context context, Library& library, const Tensor& x, const Tensor& lu,
               const Staged& permutation, const Staged& sign) {
  const Shape shape = batch_of(x);
  const Staged factors(transposed(lu), transposed(x));
  const Stack<T> a(factors);
  auto* const orders = permutation.data<std::int64_t>();
  auto* const signs = sign.data<std::int64_t>();
  const Int count = std::min(a.rows(), a.columns());
  const Batch batch(context, library, shape, team_cost<T>(0.7 * a.rows() * a.columns() * count));
  const auto pivots = batch.workspace<Int>(count);
  const auto write_order = [&](std::int64_t index, std::span<const Int> exchanges) {
    std::int64_t* const order = orders + (index * a.rows());
    std::iota(order, order + a.rows(), 0);
    signs[index] = 1;
    for (Int i = 0; i < std::ssize(exchanges); ++i) {
      const Int other = exchanges[i] - 1;
      std::swap(order[i], order[other]);
      if (other != i) signs[index] = -signs[index];
    }
  };
  std::atomic<bool> needs_division = false;
  batch.run("x", [&](std::int64_t index, int lane, const Team& team) -> Flaw {
    if (!is_finite(team, a[index])) {
      a[index].fill_with_nan();
      write_order(index, {});
      return nullptr;
    }
    factor_lu(team, a[index], pivots[lane]);
    write_order(index, std::span(pivots[lane], count));
    if (has_met_tiny_pivot(a[index])) needs_division = true;
    return nullptr;
  });
  if (needs_division) {
    const Stack<T> originals(dense_copy(transposed(x), x.dtype(), shape));
    batch.run("x", [&](std::int64_t index, int lane, const Team& /*team*/) -> Flaw {
      const Matrix<T> matrix = a[index];
      if (!has_met_tiny_pivot(matrix)) return nullptr;
      factor_lu_by_division(library.routines<T>(), originals[index], matrix, pivots[lane]);
      write_order(index, std::span(pivots[lane], count));
      return nullptr;
    });
  }
  factors.deliver();
  permutation.deliver();
  sign.deliver();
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
  const Batch batch(context, library, shape,
                    library_cost<T>(1.5 * rows * count * (0.0 + a.columns() + q.columns())));
  const auto factor = [&](T* matrix, T* tau, T* work, Int size) {
    call.geqrf(rows, a.columns(), matrix, stride, tau, work, size);
  };
  const auto expand = [&](T* matrix, T* tau, T* work, Int size) {
    call.ungqr(rows, q.columns(), count, matrix, stride, tau, work, size);
  };
  const Int size =
      std::max({workspace_size<T>([&](T* answer) { factor(a[0].data, answer, answer, -1); }),
                workspace_size<T>([&](T* answer) { expand(q[0].data, answer, answer, -1); })});
  const auto taus = batch.workspace<T>(count);
  const auto work = batch.workspace<T>(size);
  batch.run("x", [&](std::int64_t index, int lane, const Team& team) -> Flaw {
    if (!is_finite(team, a[index])) return not_finite;
    factor(a[index].data, taus[lane], work[lane], size);
    for (Int i = 0; i < q.columns(); ++i) {
      for (Int j = 0; j < a.columns(); ++j) r_transposed[index](j, i) = j < i ? 0 : a[index](i, j);
    }
    std::copy(a[index].data, a[index].at(0, count), q[index].data);
    expand(q[index].data, taus[lane], work[lane], size);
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
  registry.kernel("lu_factor", "cpu",
                  [&library](Context context, const Tensor& x, const Tensor& lu,
                             const Tensor& permutation, const Tensor& sign) {
                    with_type(x.dtype(), [&]<class T>() {
                      lu_factor<T>(context, library.get(), x, lu, Staged(permutation),
                                   Staged(sign));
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
