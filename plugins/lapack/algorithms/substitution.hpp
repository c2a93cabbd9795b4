// Triangular systems, solved for right sides that are the rows of a column-major matrix. That is
// how a row-major tensor holds them, so they are never transposed.
#pragma once

#include "algorithms/matrix.hpp"
#include "algorithms/plain.hpp"

namespace tenon::lapack {

/// A triangular matrix, and how it lies in a column-major one.
template <class T>
struct Triangle {
  const T* data;
  Int size;
  Part stored;
  bool is_transposed = false;
  bool has_unit_diagonal = false;

  [[nodiscard]] bool is_singular() const {
    for (std::int64_t i = 0; i < size && !has_unit_diagonal; ++i) {
      if (data[(i * size) + i] == T(0)) return true;
    }
    return false;
  }

  /// Overwrites the right sides `y` with the solutions, from the unknown `begin` up to `end`.
  void solve(const Routines<T>& call, const Matrix<T>& y, Int begin, Int end) const {
    if (std::max(size, y.rows) <= plain::largest) return solve_plainly(y);
    const auto part = static_cast<char>(stored);
    const char diagonal = has_unit_diagonal ? 'U' : 'N';
    const T* const a = data + (std::int64_t{begin} * size) + begin;
    T* const x = y.at(0, begin);
    if (y.rows == 1) {
      call.trsv(part, is_transposed ? 'T' : 'N', diagonal, end - begin, a, size, x, y.stride);
    } else {
      call.trsm('R', part, is_transposed ? 'N' : 'T', diagonal, y.rows, end - begin, 1, a, size, x,
                y.stride);
    }
  }

  void solve(const Routines<T>& call, const Matrix<T>& y) const { solve(call, y, 0, size); }

  /// The same for columns of the identity, from `first` on. Their zeros on one side stay zeros.
  void solve_identity(const Routines<T>& call, const Matrix<T>& y, Int first) const {
    y.fill(0);
    for (Int i = 0; i < y.rows; ++i) y(i, first + i) = 1;
    solve(call, y, is_lower() ? first : 0, is_lower() ? size : first + y.rows);
  }

  /// As `solve`, without the library.
  void solve_plainly(const Matrix<T>& y) const {
    const auto a = [&](std::int64_t i, std::int64_t j) {
      return data[is_transposed ? (i * size) + j : (j * size) + i];
    };
    for (Int step = 0; step < size; ++step) {
      const Int i = is_lower() ? step : size - 1 - step;
      const Int first_known = is_lower() ? 0 : i + 1;
      for (Int side = 0; side < y.rows; ++side) {
        T sum = y(side, i);
        for (Int j = first_known; j < first_known + step; ++j) sum -= a(i, j) * y(side, j);
        y(side, i) = has_unit_diagonal ? sum : sum / a(i, i);
      }
    }
  }

 private:
  [[nodiscard]] bool is_lower() const { return (stored == Part::lower) != is_transposed; }
};

/// Makes the exchanges of `factor_lu` in the right sides `y`.
template <class T>
void exchange_unknowns(const Matrix<T>& y, const Int* pivots) {
  for (Int i = 0; i < y.columns; ++i) {
    const Int other = pivots[i] - 1;
    if (other != i) std::swap_ranges(y.at(0, i), y.at(y.rows, i), y.at(0, other));
  }
}

}  // namespace tenon::lapack
