// The singular value decomposition in its three steps, so that a team can share them: reduce the
// matrix to a real bidiagonal one, decompose that, and transform the vectors back.
#pragma once

#include "algorithms/bidiagonal.hpp"
#include "algorithms/householder.hpp"
#include "algorithms/range.hpp"

namespace tenon::lapack {

/// For square and tall matrices of one size.
template <class T>
class SingularSolver {
 public:
  using Real = real_of<T>;

  /// `left_columns` is how many columns of U are wanted: none, as many as the matrix has, or all.
  SingularSolver(Int rows, Int columns, Int left_columns)
      : size_(columns),
        // A matrix this tall is cheaper to reduce once QR has made it square.
        is_tall_(rows / 3 >= columns / 2),
        reflector_size_(Reflectors<T>::workspace_size(rows, columns, left_columns)),
        reduction_size_(BidiagonalReduction<T>::workspace_size(is_tall_ ? columns : rows, columns)),
        vector_size_(left_columns != 0 ? square() : 0) {}

  /// How many elements and real numbers `solve` works in. It also takes 8 integers for each column.
  [[nodiscard]] std::int64_t element_count() const {
    return (is_tall_ ? reflector_size_ + square() : 0) + (2 * std::int64_t{size_}) + vector_size_ +
           std::max(reduction_size_, reflector_size_);
  }
  [[nodiscard]] std::int64_t real_count() const {
    return (7 * std::int64_t{size_}) + (5 * vector_size_);
  }

  struct Workspaces {
    T* elements;
    Real* reals;
    Int* integers;
  };

  /// Destroys `a`, which must be finite. Returns whether it converged.
  bool solve(const Team& team, const Matrix<T>& a, Real* values, const Matrix<T>& u,
             const Matrix<T>& vh, Workspaces work) const {
    if (u.columns != 0) u.make_identity();
    if (!is_tall_) return decompose(team, a, values, u, vh, work);
    const Reflectors<T> q(team, a, work.elements);
    q.factor();
    const Matrix<T> r{work.elements + reflector_size_, size_, size_};
    r.fill(0);
    for (Int j = 0; j < size_; ++j) std::ranges::copy(a.part_of(j, Part::upper), r.at(0, j));
    work.elements = r.at(0, size_);
    const Matrix<T> corner{u.data, size_, std::min(u.columns, size_), u.stride};
    if (!decompose(team, r, values, corner, vh, work)) return false;
    q.multiply(u);
    return true;
  }

 private:
  [[nodiscard]] std::int64_t square() const { return std::int64_t{size_} * size_; }

  /// `u` starts as the identity.
  bool decompose(const Team& team, const Matrix<T>& a, Real* values, const Matrix<T>& u,
                 const Matrix<T>& vh, const Workspaces& work) const {
    const Int count = u.columns != 0 ? size_ : 0;
    T* const left_tau = work.elements;
    T* const right_tau = left_tau + size_;
    const Matrix<T> right{right_tau + size_, size_ - 1, std::max(count - 1, 0)};
    T* const rest = right.data + vector_size_;
    Real* const beside = work.reals;
    BidiagonalReduction<T>(team, a, {values, beside, left_tau, right_tau, right}, rest).run();

    const Matrix<Real> real_u{beside + size_, count, count};
    const Matrix<Real> real_vh{real_u.at(0, count), count, count};
    if (team.routines<T>().bdsdc('U', count != 0 ? 'I' : 'N', size_, values, beside, real_u.data,
                                 real_u.stride, real_vh.data, real_vh.stride, nullptr, nullptr,
                                 real_vh.at(0, count), work.integers) != 0) {
      return false;
    }
    if (count == 0) return true;

    convert(real_u, u);
    const Reflectors<T> q(team, a, rest);
    q.adopt(left_tau);
    q.multiply(u);

    convert(real_vh, vh);
    take_adjoint(team, vh);
    const Reflectors<T> p(team, right, rest);
    p.adopt(right_tau);
    p.multiply(vh.some_rows(1, size_ - 1));
    take_adjoint(team, vh);
    return true;
  }

  static void take_adjoint(const Team& team, const Matrix<T>& x) {
    team.for_each_block(x.columns, 16, [&](Int start, Int width) {
      for (Int i = 0; i < start + width; ++i) {
        for (Int j = std::max(start, i); j < start + width; ++j) {
          const T above = x(i, j);
          x(i, j) = conjugate(x(j, i));
          x(j, i) = conjugate(above);
        }
      }
    });
  }

  Int size_;
  bool is_tall_;
  std::int64_t reflector_size_;
  std::int64_t reduction_size_;
  std::int64_t vector_size_;
};

}  // namespace tenon::lapack
