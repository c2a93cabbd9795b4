// eigh and eigvalsh.
#include "algorithms/hermitian.hpp"

#include <optional>
#include <tenon/dtype_info.hpp>
#include <vector>

#include "algorithms/triangular.hpp"
#include "kernels/kernels.hpp"

namespace tenon::lapack {
namespace {

/// The Cholesky factors of a generalised problem's b. Each of the `problems` gets its own, because
/// hegst writes in it for a while.
template <class T>
Stack<T> factor_metric(Context context, Library& library, const Tensor& b, const Shape& problems) {
  const Shape shape = batch_of(b);
  const Tensor factors = dense_copy(b, dtype_of<T>, shape);
  const Stack<T> u(factors);
  const Batch batch(context, library, shape, cost_of<T>(std::pow(u.rows(), 3) / 3));
  batch.run("b", [&](std::int64_t index, int /*lane*/, const Team& team) {
    if (!keep_upper_triangle(team, u[index])) return not_finite;
    return factor_cholesky(team, u[index]) ? nullptr : not_definite;
  });
  return shape == problems ? u : Stack<T>(dense_copy(factors, dtype_of<T>, problems));
}

/// Row-major lower triangles read as the upper ones of the conjugate problem, which has the same
/// values and the conjugate vectors. `vectors_out` may be absent.
template <class T>
void eigh(Context context, Library& library, const Tensor& x, const Tensor& b,
          const Tensor& values_out, const Tensor& vectors_out) {
  using Real = real_of<T>;
  using Solver = HermitianSolver<T>;
  const Shape shape = broadcast_shapes(batch_of(x), b.defined() ? batch_of(b) : Shape());
  const auto size = static_cast<Int>(x.size(-1));
  const std::size_t count = values_out.size(-1);
  const bool has_vectors = vectors_out.defined();
  narrow(has_vectors ? Solver::tridiagonal_work(size) : size * widest_panel);

  std::optional<Stack<T>> factors;
  if (b.defined()) factors = factor_metric<T>(context, library, b, shape);
  const Stack<T> matrices(dense_copy(x, dtype_of<T>, shape));
  const Staged values(values_out);
  Real* const first_value = values.data<Real>();
  const Staged vectors(has_vectors ? transposed(vectors_out)
                                   : x.runtime().empty({0, size}, dtype_of<T>, Cpu{}));
  const Stack<T> columns(vectors);

  const Routines<T>& call = library.routines<T>();
  const Batch batch(context, library, shape,
                    cost_of<T>((has_vectors ? 5.0 : 2.0) * size * size * (size + 100.0)));
  const typename Solver::Needs needs = Solver::needs(size, has_vectors);
  const auto elements = batch.workspace<T>(needs.elements);
  const auto reals = batch.workspace<Real>(needs.reals);
  const auto integers = batch.workspace<Int>(needs.integers);
  batch.run("x", [&](std::int64_t index, int lane, const Team& team) -> Failure {
    const Matrix<T> a = matrices[index];
    const Matrix<T> v = columns[index];
    T* const u = factors ? (*factors)[index].data : nullptr;
    if (!keep_upper_triangle(team, a)) return not_finite;
    if (u != nullptr) {
      call.hegst(1, 'U', size, a.data, a.stride, u, size);
      if (!is_finite(team, a, Part::upper)) return support::overflows;
    }
    Solver solver(team, a, elements[lane], reals[lane], integers[lane]);
    if (!solver.solve({first_value + (index * count), count}, v)) return not_converged;
    team.for_each_block(v.columns, team.share_of(v.columns), [&](Int start, Int width) {
      if (u != nullptr)
        call.trsm('L', 'U', 'N', 'N', size, width, 1, u, size, v.at(0, start), size);
      for (Int j = start; j < start + width; ++j) {
        for (T& element : v.part_of(j, Part::whole)) element = conjugate(element);
        v.column(j).normalise();
      }
    });
    return nullptr;
  });
  values.deliver();
  vectors.deliver();
}

}  // namespace

void register_hermitian(Registry& registry, LazyLibrary& library) {
  const auto kernel = [&library](Context context, const Tensor& x, const Tensor& b,
                                 const std::vector<Tensor>& outputs) {
    with_type(b.defined() ? result_type(x.dtype(), b.dtype()) : x.dtype(), [&]<class T>() {
      eigh<T>(context, library.get(), x, b, outputs[0], outputs.size() > 1 ? outputs[1] : Tensor());
    });
  };
  registry.kernel("eigh", "cpu", kernel, {.dtypes = decomposable});
  registry.kernel("eigvalsh", "cpu", kernel, {.dtypes = decomposable});
}

}  // namespace tenon::lapack
