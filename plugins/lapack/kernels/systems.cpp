// solve, solve_triangular, inv and inv_triangular.
#include "algorithms/substitution.hpp"
#include "algorithms/triangular.hpp"
#include "kernels/wide_systems.hpp"

namespace tenon::lapack {
namespace {

std::size_t matrix_count(const Tensor& x) { return x.size() / x.size(-1) / x.size(-2); }

/// What became of a matrix: it can be used, it is not finite, or it needs a wider type.
enum class Outcome : char { usable, invalid, out_of_range };

/// A batch of square matrices, factored. One that serves many right sides is factored once.
template <class T>
class GeneralSystems {
 public:
  GeneralSystems(Context context, Library& library, const char* name, const Tensor& x)
      : shape(batch_of(x)),
        outcomes(context.scratch<Outcome>(matrix_count(x))),
        wide(name, x, {}),
        call_(library.routines<T>()),
        factors_(dense_copy(transposed(x), dtype_of<T>, shape)),
        size_(factors_.rows()),
        pivots_(context.scratch<Int>(matrix_count(x) * size_)) {
    const Batch batch(context, library, shape, cost_of<T>(0.7 * std::pow(size_, 3)));
    batch.run(name, [&](std::int64_t index, int /*lane*/, const Team& team) -> Failure {
      outcomes[index] = Outcome::invalid;
      if (!is_finite(team, factors_[index])) return nullptr;
      factor_lu(team, factors_[index], pivots_ + (index * size_));
      outcomes[index] = Outcome::out_of_range;
      if (needs_wider_type(team, factors_[index])) return nullptr;
      outcomes[index] = Outcome::usable;
      return upper(index).is_singular() ? singular : nullptr;
    });
  }

  void solve(std::int64_t index, const Matrix<T>& y) const {
    exchange_unknowns(y, pivots_ + (index * size_));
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
  Outcome* outcomes;
  WideSystems<T> wide;

 private:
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
        outcomes(context.scratch<Outcome>(matrix_count(x))),
        wide(name, x, TriangleOptions{upper, unit_diagonal}),
        call_(library.routines<T>()),
        by_rows_(!is_dense(transposed(x))),
        part_(upper == by_rows_ ? Part::lower : Part::upper),
        has_unit_diagonal_(unit_diagonal),
        matrices_(dense(by_rows_ ? x : transposed(x))) {
    const Batch batch(context, library, shape, cost_of<T>(4 * std::pow(matrices_.rows(), 2)));
    batch.run(name, [&](std::int64_t index, int /*lane*/, const Team& team) -> Failure {
      const Matrix<const T> a = matrices_[index];
      outcomes[index] = Outcome::usable;
      for (Int i = 0; i < a.rows && !unit_diagonal; ++i) {
        if (is_extreme(a(i, i))) outcomes[index] = Outcome::out_of_range;
      }
      if (!is_finite(team, a, part_, unit_diagonal)) outcomes[index] = Outcome::invalid;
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
  Outcome* outcomes;
  WideSystems<T> wide;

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

/// Has `attempt(team, system, y)` find each matrix of `staged`, which starts as a copy of the
/// `sides` if there are any, and leaves to the wider type what is out of range. Input that is not
/// finite gives NaNs and no error, since gradients pass through here.
template <class T, class Systems, class Attempt>
void find_solutions(Context context, Library& library, Systems& systems, const Tensor& sides,
                    const Staged& staged, const Attempt& attempt) {
  const Shape shape = batch_of(staged.tensor());
  const Stack<T> solutions(staged);
  const double cost = cost_of<T>(std::pow(solutions.columns(), 2) * solutions.rows());
  Batch(context, library, shape, cost)
      .run("x", [&](std::int64_t index, int /*lane*/, const Team& team) -> Failure {
        const std::int64_t system = support::index_within(systems.shape, shape, index);
        const Outcome outcome = systems.outcomes[system];
        const Matrix<T> y = solutions[index];
        if (outcome == Outcome::invalid || (sides.defined() && !is_finite(team, y))) {
          y.fill_with_nan();
          return nullptr;
        }
        if (outcome == Outcome::usable) attempt(team, system, y);
        if (outcome != Outcome::usable || !is_finite(team, y)) systems.wide.add(system, index);
        return nullptr;
      });
  if (!systems.wide.empty()) {
    std::optional<Stack<T>> originals;
    if (sides.defined()) originals.emplace(dense_copy(sides, dtype_of<T>, shape));
    systems.wide.solve(context, library, originals, solutions);
  }
  staged.deliver();
}

template <class T, template <class> class Systems, class... Attributes>
void solve(Context context, Library& library, const Tensor& x1, const Tensor& x2, const Tensor& out,
           Attributes... attributes) {
  const auto as_matrices = [&](const Tensor& x) { return x2.ndim() == 1 ? as_columns(x) : x; };
  const Tensor sides = as_matrices(x2);
  narrow(sides.size(-1), "an axis");
  Systems<T> systems(context, library, "x1", x1, attributes...);
  find_solutions<T>(context, library, systems, sides, Staged(as_matrices(out), sides),
                    [&](const Team& team, std::int64_t system, const Matrix<T>& y) {
                      team.for_each_block(y.rows, team.share_of(y.rows), [&](Int start, Int count) {
                        systems.solve(system, y.some_rows(start, count));
                      });
                    });
}

template <class T, template <class> class Systems, class... Attributes>
void invert(Context context, Library& library, const Tensor& x, const Tensor& out,
            Attributes... attributes) {
  Systems<T> systems(context, library, "x", x, attributes...);
  find_solutions<T>(context, library, systems, {}, Staged(out),
                    [&](const Team& team, std::int64_t system, const Matrix<T>& y) {
                      systems.invert(team, system, y);
                    });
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
