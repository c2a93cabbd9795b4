// Products of Householder reflectors, and the QR factorisation that makes one, by a team.
#pragma once

#include "algorithms/blocks.hpp"
#include "algorithms/matrix.hpp"

namespace tenon::lapack {

/// Whether blocks of reflectors are faster for a matrix than one call of the library is.
inline bool suits_blocks(Int rows, Int columns) {
  return std::min(rows, columns) > 32 &&
         std::int64_t{rows} * columns > std::int64_t{largest_unblocked} * largest_unblocked;
}

/// The unitary Q whose reflectors lie below the diagonal of a matrix, as geqrf leaves them.
template <class T>
class Reflectors {
 public:
  /// The elements that it works in, for a matrix of this size and others of `columns` columns.
  static std::int64_t workspace_size(Int rows, Int own_columns, Int columns) {
    const Int count = std::min(rows, own_columns);
    return std::int64_t{step_for(count)} * (std::int64_t{count} + std::max(own_columns, columns));
  }

  Reflectors(const Team& team, const Matrix<T>& a, T* workspace)
      : team_(team),
        call_(team.routines<T>()),
        a_(a),
        count_(std::min(a.rows, a.columns)),
        step_(step_for(count_)),
        factors_{workspace, step_, count_} {}

  /// Replaces the matrix by R and the reflectors.
  void factor() const {
    factor_in_blocks(team_, a_.columns, step_, [&](Int j, Int width, Progress& progress) {
      for (Int k = 0; k < std::min(j, count_); k += step_) {
        progress.wait_for(std::min(k + step_, count_));
        reflect('C', k, a_, j, width);
      }
      if (j >= count_) return;
      const Int own = std::min(width, count_ - j);
      call_.geqrt3(a_.rows - j, own, a_.at(j, j), a_.stride, factors_.at(0, j), step_);
      progress.reach(j + own);
      if (own < width) reflect('C', j, a_, j + own, width - own);
    });
  }

  /// In place of `factor`, for reflectors that are there already.
  void adopt(const T* tau) const {
    team_.for_each_block(count_, step_, [&](Int k, Int width) {
      call_.larft('F', 'C', a_.rows - k, width, a_.at(k, k), a_.stride, tau + k, factors_.at(0, k),
                  step_);
    });
  }

  /// Replaces `c` by Q c.
  void multiply(const Matrix<T>& c) const {
    team_.for_each_block(c.columns, team_.share_of(c.columns),
                         [&](Int j, Int width) { reflect_before(count_, c, j, width); });
  }

  /// Fills `q` with Q's first columns. The identity's column j is untouched by reflectors after j.
  void expand(const Matrix<T>& q) const {
    const Int blocks = (q.columns + step_ - 1) / step_;
    team_.for_each(blocks, [&](std::int64_t index, int /*member*/) {
      // The last block takes longest.
      const Int j = (blocks - 1 - static_cast<Int>(index)) * step_;
      const Int width = std::min(step_, q.columns - j);
      q.some_columns(j, width).fill(0);
      for (Int i = j; i < j + width; ++i) q(i, i) = 1;
      reflect_before(std::min(j + width, count_), q, j, width);
    });
  }

 private:
  static Int step_for(Int count) { return count <= largest_unblocked ? 32 : block_width(count); }

  /// Applies the block of reflectors that starts at `k`, or its adjoint, to some columns of `c`.
  void reflect(char operation, Int k, const Matrix<T>& c, Int start, Int width) const {
    call_.larfb('L', operation, 'F', 'C', a_.rows - k, width, std::min(step_, count_ - k),
                a_.at(k, k), a_.stride, factors_.at(0, k), step_, c.at(k, start), c.stride,
                factors_.at(0, count_) + (std::int64_t{start} * step_), width);
  }

  void reflect_before(Int end, const Matrix<T>& c, Int start, Int width) const {
    for (Int k = (end - 1) / step_ * step_; k >= 0; k -= step_) reflect('N', k, c, start, width);
  }

  const Team& team_;
  const Routines<T>& call_;
  Matrix<T> a_;
  Int count_;
  Int step_;
  /// Each block's triangular factor. After them comes a workspace for each column of `c`.
  Matrix<T> factors_;
};

}  // namespace tenon::lapack
