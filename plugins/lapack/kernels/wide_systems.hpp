// The second attempt at systems for which the dtype's range was too narrow.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "algorithms/range.hpp"
#include "algorithms/substitution.hpp"
#include "kernels/kernels.hpp"

namespace tenon::lapack {

/// Which elements of a triangular system count.
struct TriangleOptions {
  bool upper;
  bool unit_diagonal;
};

/// Collects such systems, and then solves them in plain loops in the wider type.
template <class T>
class WideSystems {
 public:
  /// `name` is that of the input `x`, whose matrices are general ones unless there is a `triangle`.
  WideSystems(const char* name, Tensor x, std::optional<TriangleOptions> triangle)
      : name_(name), x_(std::move(x)), triangle_(triangle) {}

  /// Notes that the solutions at `index` are still to be found, with the matrix at `system`.
  void add(std::int64_t system, std::int64_t index) {
    const std::scoped_lock lock(mutex_);
    pending_.emplace(system, index);
  }

  [[nodiscard]] bool empty() const { return pending_.empty(); }

  /// Without `sides`, it gives the inverses.
  void solve(Context context, Library& library, const std::optional<Stack<T>>& sides,
             const Stack<T>& solutions) const {
    const Shape shape = batch_of(x_);
    const Stack<T> originals(dense_copy(transposed(x_), dtype_of<T>, shape));
    const Int size = originals.rows();
    const Batch batch(context, library, shape, cost_of<T>(std::pow(size, 3)));
    const auto elements = batch.workspace<Wide<T>>((std::int64_t{size} + solutions.rows()) * size);
    const auto pivots = batch.workspace<Int>(size);
    batch.run(name_, [&](std::int64_t system, int lane, const Team& team) -> Failure {
      if (!pending_.contains(system)) return nullptr;
      const Matrix<Wide<T>> a{elements[lane], size, size};
      const Matrix<Wide<T>> y{a.at(0, size), solutions.rows(), size};
      convert(originals[system], a);
      if (!triangle_) plain::factor_lu(a, pivots[lane]);
      const auto [upper, unit_diagonal] = triangle_.value_or(TriangleOptions{true, false});
      const Triangle<Wide<T>> last{a.data, size, upper ? Part::upper : Part::lower, false,
                                   unit_diagonal};
      if (last.is_singular()) return singular;
      for (auto [entry, end] = pending_.equal_range(system); entry != end; ++entry) {
        if (sides) {
          convert((*sides)[entry->second], y);
        } else {
          y.make_identity();
        }
        team.for_each_block(y.rows, 16, [&](Int start, Int count) {
          const Matrix<Wide<T>> some = y.some_rows(start, count);
          if (!triangle_) {
            exchange_unknowns(some, pivots[lane]);
            Triangle<Wide<T>>{a.data, size, Part::lower, false, true}.solve_plainly(some);
          }
          last.solve_plainly(some);
        });
        convert(y, solutions[entry->second]);
      }
      return nullptr;
    });
  }

 private:
  const char* name_;
  Tensor x_;
  std::optional<TriangleOptions> triangle_;
  std::mutex mutex_;
  std::multimap<std::int64_t, std::int64_t> pending_;
};

}  // namespace tenon::lapack
