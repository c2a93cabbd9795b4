// solve, solve_triangular, inv and inv_triangular.
#include <atomic>

#include "algorithms/substitution.hpp"
#include "algorithms/triangular.hpp"
#include "kernels/kernels.hpp"

namespace tenon::lapack {
namespace {

std::size_t matrix_count(const Tensor& x) { return x.size() / x.size(-1) / x.size(-2); }

/// A batch of square matrices, factored. One that serves many right sides is factored once.
template <class T>
class GeneralSystems {
 public:
  GeneralSystems(Context context, Library& library, const char* name, const Tensor& x)
      : shape(batch_of(x)),
        finite(context.scratch<bool>(matrix_count(x))),
        call_(library.routines<T>()),
        factors_(dense_copy(transposed(x), dtype_of<T>, shape)),
        size_(factors_.rows()),
        pivots_(context.scratch<Int>(matrix_count(x) * size_)) {
    const Batch batch(context, library, shape, team_cost<T>(0.7 * std::pow(size_, 3)));
    std::atomic<bool> needs_division = false;
    batch.run(name, [&](std::int64_t index, int /*lane*/, const Team& team) -> Flaw {
      finite[index] = is_finite(team, factors_[index]);
      if (!finite[index]) return nullptr;
      factor_lu(team, factors_[index], pivots_ + (index * size_));
      if (!has_met_tiny_pivot(factors_[index])) return flaw_of(index);
      needs_division = true;
      return nullptr;
    });
    if (!needs_division) return;
    const Stack<T> originals(dense_copy(transposed(x), dtype_of<T>, shape));
    batch.run(name, [&](std::int64_t index, int /*lane*/, const Team& /*team*/) -> Flaw {
      if (!finite[index] || !has_met_tiny_pivot(factors_[index])) return nullptr;
      factor_lu_by_division(call_, originals[index], factors_[index], pivots_ + (index * size_));
      return flaw_of(index);
    });
  }

  void solve(std::int64_t index, const Matrix<T>& y) const {
    for (Int i = 0; i < size_; ++i) {
      const Int other = pivot(index, i);
      if (other != i) std::swap_ranges(y.at(0, i), y.at(y.rows, i), y.at(0, other));
    }
    lower(index).solve(call_, y);
    upper(index).solve(call_, y);
  }

  /// Exchanging the inverse's columns last, and not the identity's rows first, keeps the zeros.
  void invert(const Team& team, std::int64_t index, const Matrix<T>& y) const {
    team.for_each_block(size_, block_width(size_), [&](Int start, Int count) {
      lower(index).solve_identity(call_, y.some_rows(start, count), start);
    });
    team.for_each_block(size_, team.share_of(size_), [&](Int start, Int count) {
      upper(index).solve(call_, y.some_rows(start, count));
    });
    team.for_each_block(size_, team.share_of(size_), [&](Int start, Int count) {
      call_.laswp(count, y.at(0, start), y.stride, 1, size_, pivots_ + (index * size_), -1);
    });
  }

  Shape shape;
  bool* finite;

 private:
  [[nodiscard]] Flaw flaw_of(std::int64_t index) const {
    return upper(index).is_singular() ? singular : nullptr;
  }
  [[nodiscard]] Int pivot(std::int64_t index, Int row) const {
    return pivots_[(index * size_) + row] - 1;
  }
  [[nodiscard]] Triangle<T> lower(std::int64_t index) const {
    return {factors_[index].data, size_, Part::lower, false, true};
  }
  [[nodiscard]] Triangle<T> upper(std::int64_t index) const {
    return {factors_[index].data, size_, Part::upper};
  }

  const Routines<T>& call_;
  Stack<T> factors_;
  Int size_;
  Int* pivots_;
};

/// A batch of triangular matrices. If they are dense by rows or columns, they stay where they lie.
template <class T>
class TriangularSystems {
 public:
  TriangularSystems(Context context, Library& library, const char* name, const Tensor& x,
                    bool upper, bool unit_diagonal)
      : shape(batch_of(x)),
        finite(context.scratch<bool>(matrix_count(x))),
        call_(library.routines<T>()),
        by_rows_(!is_dense(transposed(x))),
        part_(upper == by_rows_ ? Part::lower : Part::upper),
        has_unit_diagonal_(unit_diagonal),
        matrices_(dense(by_rows_ ? x : transposed(x))) {
    const Batch batch(context, library, shape, team_cost<T>(4 * std::pow(matrices_.rows(), 2)));
    batch.run(name, [&](std::int64_t index, int /*lane*/, const Team& team) -> Flaw {
      finite[index] = is_finite(team, matrices_[index], part_, unit_diagonal);
      return triangle(index).is_singular() ? singular : nullptr;
    });
  }

  void solve(std::int64_t index, const Matrix<T>& y) const { triangle(index).solve(call_, y); }

  void invert(const Team& team, std::int64_t index, const Matrix<T>& y) const {
    team.for_each_block(y.rows, block_width(y.rows), [&](Int start, Int count) {
      triangle(index).solve_identity(call_, y.some_rows(start, count), start);
    });
  }

  Shape shape;
  bool* finite;

 private:
  [[nodiscard]] Tensor dense(const Tensor& x) const {
    return is_dense(x) && x.dtype() == dtype_of<T> ? x : dense_copy(x, dtype_of<T>, shape);
  }
  [[nodiscard]] Triangle<T> triangle(std::int64_t index) const {
    return {matrices_[index].data, matrices_.rows(), part_, by_rows_, has_unit_diagonal_};
  }

  const Routines<T>& call_;
  bool by_rows_;
  Part part_;
  bool has_unit_diagonal_;
  Stack<const T> matrices_;
};

/// Input that is not finite gives NaNs and no error, since gradients pass through here.
template <class T, template <class> class Systems, class... Attributes>
void solve(Context context, Library& library, const Tensor& x1, const Tensor& x2, const Tensor& out,
           Attributes... attributes) {
  const auto as_matrices = [&](const Tensor& x) { return x2.ndim() == 1 ? as_columns(x) : x; };
  const Shape shape = batch_of(as_matrices(out));
  const Systems<T> systems(context, library, "x1", x1, attributes...);
  const Staged solutions(as_matrices(out), as_matrices(x2));
  const Stack<T> sides(solutions);
  const Batch batch(context, library, shape,
                    team_cost<T>(std::pow(sides.columns(), 2) * sides.rows()));
  batch.run("x2", [&](std::int64_t index, int /*lane*/, const Team& team) -> Flaw {
    const std::int64_t system = support::index_within(systems.shape, shape, index);
    const Matrix<T> y = sides[index];
    if (systems.finite[system] && is_finite(team, y)) {
      team.for_each_block(y.rows, team.share_of(y.rows), [&](Int start, Int count) {
        systems.solve(system, y.some_rows(start, count));
      });
    } else {
      y.fill_with_nan();
    }
    return nullptr;
  });
  solutions.deliver();
}

template <class T, template <class> class Systems, class... Attributes>
void invert(Context context, Library& library, const Tensor& x, const Tensor& out,
            Attributes... attributes) {
  const Systems<T> systems(context, library, "x", x, attributes...);
  const Staged staged(out);
  const Stack<T> inverses(staged);
  const Batch batch(context, library, systems.shape, team_cost<T>(std::pow(inverses.rows(), 3)));
  batch.run("x", [&](std::int64_t index, int /*lane*/, const Team& team) -> Flaw {
    if (systems.finite[index]) {
      systems.invert(team, index, inverses[index]);
    } else {
      inverses[index].fill_with_nan();
    }
    return nullptr;
  });
  staged.deliver();
}

/// The attributes are those that `Systems` is made with.
template <template <class> class Systems, class... Attributes>
void register_pair(Registry& registry, LazyLibrary& library, const char* solve_op,
                   const char* invert_op) {
  const auto solve_kernel = [&library](Context context, const Tensor& x1, const Tensor& x2,
                                       const Tensor& out, Attributes... attributes) {
    with_type(out.dtype(), [&]<class T>() {
      solve<T, Systems>(context, library.get(), x1, x2, out, attributes...);
    });
  };
  const auto invert_kernel = [&library](Context context, const Tensor& x, const Tensor& out,
                                        Attributes... attributes) {
    with_type(out.dtype(), [&]<class T>() {
      invert<T, Systems>(context, library.get(), x, out, attributes...);
    });
  };
  registry.kernel(solve_op, "cpu", solve_kernel, {.dtypes = decomposable});
  registry.kernel(invert_op, "cpu", invert_kernel, {.dtypes = decomposable});
}

}  // namespace

void register_systems(Registry& registry, LazyLibrary& library) {
  register_pair<GeneralSystems>(registry, library, "solve", "inv");
  register_pair<TriangularSystems, bool, bool>(registry, library, "solve_triangular",
                                               "inv_triangular");
}

}  // namespace tenon::lapack
