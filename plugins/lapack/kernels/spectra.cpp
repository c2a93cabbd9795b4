// eig, eigvals, svd and svdvals.
#include <numeric>
#include <tuple>
#include <vector>

#include "algorithms/singular.hpp"
#include "kernels/kernels.hpp"

namespace tenon::lapack {
namespace {

/// Copies the eigenvector at `index` of geev's. A real matrix's conjugate pairs share two columns,
/// and `imaginary`, the part of its eigenvalue, tells which of a pair it is.
template <class T, class Complex>
void unpack(const Matrix<T>& packed, Int index, real_of<T> imaginary, const Line<Complex>& vector) {
  for (Int i = 0; i < vector.size; ++i) {
    vector[i] = packed(i, index);
    if constexpr (!is_complex<T>) {
      if (imaginary > 0) vector[i] = {packed(i, index), packed(i, index + 1)};
      if (imaginary < 0) vector[i] = {packed(i, index - 1), -packed(i, index)};
    }
  }
}

template <class T>
void eig(Context context, Library& library, const Tensor& x, const std::vector<Tensor>& outputs) {
  using Real = real_of<T>;
  using Complex = std::complex<Real>;
  const Shape shape = batch_of(x);
  narrow(x.size(-1) * widest_panel);
  const Stack<T> a(dense_copy(transposed(x), x.dtype(), shape));
  const Int size = a.rows();
  const bool has_vectors = outputs.size() > 1;
  const Staged values(outputs[0]);
  auto* const first_value = values.data<Complex>();
  const Staged vectors(has_vectors ? transposed(outputs[1])
                                   : x.runtime().empty({0, size}, dtype_of<Complex>, Cpu{}));
  const Stack<Complex> columns(vectors);

  const Batch batch(context, library, shape,
                    cost_of<T>((has_vectors ? 25.0 : 10.0) * size * size * (size + 50.0)), false);
  const auto found = batch.workspace<T>(2 * size);
  const auto reals = batch.workspace<Real>(2 * size);
  const auto packed = batch.workspace<T>(std::int64_t{size} * columns.columns());
  const auto orders = batch.workspace<Int>(size);
  const auto geev = [&](T* matrix, int lane, T* work, Int work_size) {
    const auto& call = library.routines<T>().geev;
    const char job = has_vectors ? 'V' : 'N';
    T* const w = found[lane];
    T* const v = packed[lane];
    if constexpr (is_complex<T>) {
      return call('N', job, size, matrix, size, w, v, 1, v, size, work, work_size, reals[lane]);
    } else {
      return call('N', job, size, matrix, size, w, w + size, v, 1, v, size, work, work_size);
    }
  };
  const Int work_size = workspace_size<T>([&](T* answer) { geev(a[0].data, 0, answer, -1); });
  const auto work = batch.workspace<T>(work_size);
  batch.run("x", [&](std::int64_t index, int lane, const Team& team) -> Failure {
    if (!is_finite(team, a[index])) return not_finite;
    if (geev(a[index].data, lane, work[lane], work_size) != 0) return not_converged;
    const auto value = [w = found[lane], size](Int i) {
      return Complex(std::real(w[i]), is_complex<T> ? std::imag(w[i]) : std::real(w[size + i]));
    };
    const std::span order(orders[lane], size);
    std::iota(order.begin(), order.end(), 0);
    // A NaN has no place in the order.
    const auto is_nan = [&](Int i) { return std::isunordered(value(i).real(), value(i).imag()); };
    if (std::ranges::any_of(order, is_nan)) return not_converged;
    std::ranges::sort(order, {},
                      [&](Int i) { return std::tuple(value(i).real(), value(i).imag(), i); });
    for (Int j = 0; j < size; ++j) first_value[(index * size) + j] = value(order[j]);
    for (Int j = 0; j < columns.columns(); ++j) {
      const Line<Complex> vector = columns[index].column(j);
      unpack(Matrix<T>{packed[lane], size, size}, order[j], value(order[j]).imag(), vector);
      vector.normalise();
    }
    return nullptr;
  });
  values.deliver();
  vectors.deliver();
}

/// Normalises the columns of U, and the rows of Vh that have none. If LAPACK was given the
/// transpose, `left` is Vh transposed and `right` is U transposed.
template <class T>
void normalise_pairs(const Matrix<T>& left, const Matrix<T>& right, bool is_transposed) {
  for (Int j = 0; j < right.rows; ++j) {
    const Line<T> u = is_transposed ? right.row(j) : left.column(j);
    const Line<T> vh = is_transposed ? left.column(j) : right.row(j);
    vh.scale(conjugate(u.normalise()));
  }
  for (Int j = right.rows; j < left.columns; ++j) left.column(j).normalise();
}

/// LAPACK gets whichever of x and its transpose is tall, which it is faster for.
template <class T>
void svd(Context context, Library& library, const Tensor& x, const std::vector<Tensor>& outputs) {
  using Real = real_of<T>;
  const Shape shape = batch_of(x);
  const bool is_wide = x.size(-2) <= x.size(-1);
  const auto oriented = [&](const Tensor& matrix) { return is_wide ? matrix : transposed(matrix); };
  const bool has_vectors = outputs.size() > 1;
  const auto vectors = [&](bool is_vh) {
    return has_vectors ? oriented(outputs[is_vh ? 2 : 0])
                       : x.runtime().empty({0, 0}, x.dtype(), Cpu{});
  };
  const std::int64_t longer = std::max(x.size(-2), x.size(-1));
  const std::int64_t count = std::min(x.size(-2), x.size(-1));
  const std::int64_t kept = has_vectors ? count : 0;
  narrow(count * widest_panel);
  narrow((5 * kept * kept) + (std::max(count, vectors(is_wide).size(-2)) * widest_panel));
  const Int real_count =
      is_complex<T> ? narrow((7 * count) + (kept * std::max(5 * count, 2 * (longer + count)))) : 0;

  const Stack<T> a(dense_copy(oriented(x), x.dtype(), shape));
  const Staged values(outputs[has_vectors ? 1 : 0]);
  Real* const first_value = values.data<Real>();
  const Staged left_staged(vectors(is_wide));
  const Staged right_staged(vectors(!is_wide));
  const Stack<T> left(left_staged);
  const Stack<T> right(right_staged);

  const double operations = (has_vectors ? 12.0 : 4.0) * a.rows() * a.columns() *
                            (std::max(a.columns(), left.columns()) + 50.0);
  const bool is_blocked = suits_blocks(a.rows(), a.columns());
  const SingularSolver<T> solver(a.rows(), a.columns(), left.columns());
  const Batch batch(context, library, shape, cost_of<T>(operations), is_blocked);
  const auto reals = batch.workspace<Real>(is_blocked ? solver.real_count() : real_count);
  const auto integers = batch.workspace<Int>(8 * count);
  const auto gesdd = [&](std::int64_t index, int lane, T* work, Int work_size) {
    const char extent = left.columns() == a.rows() ? 'A' : 'S';
    const auto call = [&](auto... workspaces) {
      return library.routines<T>().gesdd(
          has_vectors ? extent : 'N', a.rows(), a.columns(), a[index].data, a[index].stride,
          first_value + (index * count), left[index].data, left[index].stride, right[index].data,
          right[index].stride, work, work_size, workspaces...);
    };
    if constexpr (is_complex<T>) {
      return call(reals[lane], integers[lane]);
    } else {
      return call(integers[lane]);
    }
  };
  const Int work_size =
      is_blocked ? 0 : workspace_size<T>([&](T* answer) { gesdd(0, 0, answer, -1); });
  const auto work = batch.workspace<T>(is_blocked ? solver.element_count() : work_size);
  batch.run("x", [&](std::int64_t index, int lane, const Team& team) -> Failure {
    if (!is_finite(team, a[index])) return not_finite;
    const std::span found(first_value + (index * count), count);
    const Real unit = std::ldexp(Real(1), scale_if_extreme(a[index]));
    if (count == 0) {
      left[index].make_identity();
    } else if (is_blocked ? !solver.solve(team, a[index], found.data(), left[index], right[index],
                                          {work[lane], reals[lane], integers[lane]})
                          : gesdd(index, lane, work[lane], work_size) != 0) {
      return not_converged;
    }
    for (Real& value : found) value *= unit;
    normalise_pairs(left[index], right[index], is_wide);
    return nullptr;
  });
  values.deliver();
  left_staged.deliver();
  right_staged.deliver();
}

}  // namespace

void register_spectra(Registry& registry, LazyLibrary& library) {
  const auto eig_kernel = [&library](Context context, const Tensor& x,
                                     const std::vector<Tensor>& outputs) {
    with_type(x.dtype(), [&]<class T>() { eig<T>(context, library.get(), x, outputs); });
  };
  registry.kernel("eig", "cpu", eig_kernel, {.dtypes = decomposable});
  registry.kernel("eigvals", "cpu", eig_kernel, {.dtypes = decomposable});

  const auto svd_kernel = [&library](Context context, const Tensor& x,
                                     const std::vector<Tensor>& outputs) {
    with_type(x.dtype(), [&]<class T>() { svd<T>(context, library.get(), x, outputs); });
  };
  registry.kernel("svd", "cpu", svd_kernel, {.dtypes = decomposable});
  registry.kernel("svdvals", "cpu", svd_kernel, {.dtypes = decomposable});
}

}  // namespace tenon::lapack
