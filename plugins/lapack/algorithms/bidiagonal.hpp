// The reduction of a square or tall matrix to a real upper bidiagonal one, by a team.
//
// It is gebrd's algorithm. Half of its work is two products of the matrix and a vector for each
// column, in which a member takes the same columns every time, and so finds them in its cache.
#pragma once

#include "algorithms/matrix.hpp"

namespace tenon::lapack {

template <class T>
class BidiagonalReduction {
 public:
  using Real = real_of<T>;

  /// With a = Q B P^H, the reflectors of Q replace the matrix's lower triangle. Those of P, which
  /// leaves the first row alone, go below the diagonal of `right`, which has one row and column
  /// less.
  struct Results {
    Real* diagonal;
    Real* beside;
    T* left_tau;
    T* right_tau;
    Matrix<T> right;
  };

  static std::int64_t workspace_size(std::int64_t rows, std::int64_t columns) {
    return (rows * (depth + ThreadSlots::most_per_call)) + (columns * depth) + depth;
  }

  BidiagonalReduction(const Team& team, const Matrix<T>& a, const Results& results, T* workspace)
      : team_(team),
        call_(team.routines<T>()),
        a_(a),
        results_(results),
        p_{workspace, a.rows, depth},
        w_{p_.at(0, depth), a.columns, depth},
        partial_{w_.at(0, depth), a.rows, ThreadSlots::most_per_call},
        short_(partial_.at(0, partial_.columns)) {}

  void run() const {
    for (Int start = 0; start < a_.columns; start += panel) {
      const Int end = std::min(start + panel, a_.columns);
      for (Int i = start; i < end; ++i) {
        reduce_column(i, 2 * (i - start));
        if (i + 1 < a_.columns) reduce_row(i, (2 * (i - start)) + 1);
      }
      for_each_piece(end, [&](int /*piece*/, Int j, Int width) {
        call_.gemm('N', 'C', a_.rows - end, width, depth, -1, p_.at(end, 0), p_.stride, w_.at(j, 0),
                   w_.stride, 1, a_.at(end, j), a_.stride);
      });
    }
  }

 private:
  /// How many columns and rows are reduced before the rest of the matrix is updated.
  static constexpr Int panel = 16;
  static constexpr Int depth = 2 * panel;

  /// Calls `task(piece, start, width)` for the columns from `first` on, in as many pieces as they
  /// are worth. Returns that number.
  template <class Task>
  int for_each_piece(Int first, const Task& task) const {  // NOLINT(modernize-use-nodiscard)
    constexpr double bytes_per_piece = 128 << 10;
    const std::int64_t width = a_.columns - first;
    if (width == 0) return 0;
    const double bytes = static_cast<double>((a_.rows - first) * width) * sizeof(T);
    const auto count = static_cast<int>(
        std::clamp<double>(bytes / bytes_per_piece, 1,
                           static_cast<double>(std::min<std::int64_t>(team_.size(), width))));
    team_.for_each(count, [&](std::int64_t piece, int /*member*/) {
      const auto start = static_cast<Int>(width * piece / count);
      task(static_cast<int>(piece), first + start,
           static_cast<Int>(width * (piece + 1) / count) - start);
    });
    return count;
  }

  /// y -= m short_, with the `done` first columns of m, from row `first` on.
  void subtract_pending(const Matrix<T>& m, Int first, Int count, Int done, T* y) const {
    call_.gemv('N', count, done, -1, m.at(first, 0), m.stride, short_, 1, 1, y, 1);
  }

  /// short_ = m^H x, likewise.
  void project(const Matrix<T>& m, Int first, Int done, const T* x) const {
    std::fill_n(short_, done, T(0));
    call_.gemv('C', m.rows - first, done, 1, m.at(first, 0), m.stride, x, 1, 1, short_, 1);
  }

  /// Turns `x` into a reflector, and returns the one element that it leaves of it.
  Real make_reflector(Int size, T* x, T* tau) const {
    call_.larfg(size, x, x + 1, 1, tau);
    return std::real(std::exchange(*x, T(1)));
  }

  void reduce_column(Int i, Int done) const {
    const Int height = a_.rows - i;
    T* const v = a_.at(i, i);
    for (Int k = 0; k < done; ++k) short_[k] = conjugate(w_(i, k));
    subtract_pending(p_, i, height, done, v);
    results_.diagonal[i] = make_reflector(height, v, results_.left_tau + i);
    std::copy_n(v, height, p_.at(i, done));
    project(p_, i, done, v);
    for_each_piece(i + 1, [&](int /*piece*/, Int j, Int width) {
      T* const y = w_.at(j, done);
      std::fill_n(y, width, T(0));
      call_.gemv('C', height, width, 1, a_.at(i, j), a_.stride, v, 1, 1, y, 1);
      subtract_pending(w_, j, width, done, y);
      Line<T>{y, width, 1}.scale(results_.left_tau[i]);
    });
  }

  void reduce_row(Int i, Int done) const {
    const Int height = a_.rows - i - 1;
    const Int length = a_.columns - i - 1;
    T* const u = w_.at(i + 1, done);
    for (Int j = 0; j < length; ++j) u[j] = conjugate(a_(i, i + 1 + j));
    for (Int k = 0; k < done; ++k) short_[k] = conjugate(p_(i, k));
    subtract_pending(w_, i + 1, length, done, u);
    results_.beside[i] = make_reflector(length, u, results_.right_tau + i);
    if (results_.right.columns != 0) std::copy_n(u, length, results_.right.at(i, i));
    project(w_, i + 1, done, u);
    const int count = for_each_piece(i + 1, [&](int piece, Int j, Int width) {
      T* const sum = partial_.at(0, piece);
      std::fill_n(sum, height, T(0));
      call_.gemv('N', height, width, 1, a_.at(i + 1, j), a_.stride, w_.at(j, done), 1, 1, sum, 1);
      if (piece == 0) subtract_pending(p_, i + 1, height, done, sum);
    });
    T* const x = p_.at(i + 1, done);
    std::fill_n(x, height, T(0));
    for (int piece = 0; piece < count; ++piece) {
      call_.axpy(height, results_.right_tau[i], partial_.at(0, piece), 1, x, 1);
    }
  }

  const Team& team_;
  const Routines<T>& call_;
  Matrix<T> a_;
  Results results_;
  /// Within a panel, the matrix is a - p w^H. Each reflector adds a column to both.
  Matrix<T> p_;
  Matrix<T> w_;
  /// Each piece's part of a product, and a vector as long as p is wide.
  Matrix<T> partial_;
  T* short_;
};

}  // namespace tenon::lapack
