// The reduction of a Hermitian matrix to a real tridiagonal one, by a team.
//
// It is hetrd's algorithm, with hetrd's results. Half of its work is one product of the matrix and
// a vector for each column, too brief for any threads but the runtime's, which wait close at hand.
#pragma once

#include <cmath>

#include "algorithms/matrix.hpp"

namespace tenon::lapack {

template <class T>
class TridiagonalReduction {
 public:
  using Real = real_of<T>;

  /// How many columns are reduced before the rest of the matrix is updated.
  static constexpr Int panel = 32;
  /// A panel of updates, two short vectors, and a partial product for each member of a team.
  static constexpr Int work_columns = panel + 2 + ThreadSlots::most_per_call;

  /// What it gives besides the reflectors, which replace the matrix's upper triangle.
  struct Results {
    Real* diagonal;
    Real* beside;
    T* tau;
  };

  /// `work` holds `work_columns` columns, or for as many as `a` has if those are fewer.
  TridiagonalReduction(const Team& team, const Matrix<T>& a, Results results, T* work)
      : team_(team),
        call_(team.routines<T>()),
        a_(a),
        results_(results),
        updates_{work, a.rows, panel} {}

  void run() const {
    Int size = a_.rows;
    for (; pieces(size) > 1; size -= panel) {
      for (Int i = size - 1; i >= size - panel; --i) reduce_column(i, size - 1 - i);
      update_leading(size - panel);
    }
    call_.hetrd('U', size, a_.data, a_.stride, results_.diagonal, results_.beside, results_.tau,
                updates_.data, size * std::min(size, panel));
  }

 private:
  /// How many threads a product with a matrix of this size is worth.
  [[nodiscard]] int pieces(Int size) const {
    constexpr double bytes_per_piece = 128 << 10;
    return static_cast<int>(
        std::min<double>(team_.size(), 0.5 * size * size * sizeof(T) / bytes_per_piece));
  }

  /// Where piece `index` of `count` starts, if all have equal areas of the upper triangle.
  static Int border(Int size, std::int64_t index, int count) {
    const double share = static_cast<double>(index) / count;
    return index == count ? size : static_cast<Int>(size * std::sqrt(share)) / 8 * 8;
  }

  [[nodiscard]] T* spare(std::int64_t index) const {
    return updates_.at(0, panel + static_cast<Int>(index));
  }

  /// y -= V spare(0) + W spare(1), with the `done` reflectors V after column `i` and updates W.
  void subtract_pending(Int rows, Int i, Int done, T* y) const {
    call_.gemv('N', rows, done, -1, a_.at(0, i + 1), a_.stride, spare(0), 1, 1, y, 1);
    call_.gemv('N', rows, done, -1, updates_.at(0, panel - done), updates_.stride, spare(1), 1, 1,
               y, 1);
  }

  /// Makes the reflector v of column `i`, and the w with which the matrix loses v w^H + w v^H.
  void reduce_column(Int i, Int done) const {
    T* const v = a_.at(0, i);
    T* const w = updates_.at(0, panel - 1 - done);
    for (Int k = 0; k < done; ++k) {
      spare(0)[k] = conjugate(updates_(i, panel - done + k));
      spare(1)[k] = conjugate(a_(i, i + 1 + k));
    }
    subtract_pending(i + 1, i, done, v);
    results_.diagonal[i] = std::real(v[i]);
    T& tau = results_.tau[i - 1];
    call_.larfg(i, v + i - 1, v, 1, &tau);
    results_.beside[i - 1] = std::real(v[i - 1]);
    v[i - 1] = 1;

    const int count = std::max(pieces(i), 1);
    team_.for_each(count, [&](std::int64_t piece, int /*member*/) {
      multiply(border(i, piece, count), border(i, piece + 1, count), v, spare(2 + piece));
      // The first piece is one triangle, which is the fastest.
      if (piece != 0) return;
      std::fill_n(w, i, T(0));
      std::fill_n(spare(0), done, T(0));
      std::fill_n(spare(1), done, T(0));
      call_.gemv('C', i, done, 1, w + updates_.stride, updates_.stride, v, 1, 1, spare(0), 1);
      call_.gemv('C', i, done, 1, v + a_.stride, a_.stride, v, 1, 1, spare(1), 1);
      subtract_pending(i, i, done, w);
    });
    for (int piece = 0; piece < count; ++piece) {
      call_.axpy(border(i, piece + 1, count), 1, spare(2 + piece), 1, w, 1);
    }
    T overlap = 0;
    call_.gemv('C', i, 1, 1, w, i, v, 1, 1, &overlap, 1);
    call_.axpy(i, Real(-0.5) * conjugate(tau) * overlap, v, 1, w, 1);
    call_.scal(i, tau, w, 1);
  }

  /// What the stored columns from `begin` to `end` add to the product with `x`.
  void multiply(Int begin, Int end, const T* x, T* y) const {
    std::fill_n(y, end, T(0));
    call_.hemv('U', end - begin, 1, a_.at(begin, begin), a_.stride, x + begin, 1, 1, y + begin, 1);
    // Each strip above that triangle is used twice, the second time from the cache.
    constexpr Int strip = 16;
    for (Int j = begin; j < end && begin > 0; j += strip) {
      const Int width = std::min(strip, end - j);
      call_.gemv('C', begin, width, 1, a_.at(0, j), a_.stride, x, 1, 1, y + j, 1);
      call_.gemv('N', begin, width, 1, a_.at(0, j), a_.stride, x + j, 1, 1, y, 1);
    }
  }

  /// Applies the panel that starts at column `size` to the matrix before it.
  void update_leading(Int size) const {
    const T* const v = a_.at(0, size);
    const T* const w = updates_.data;
    const int count = team_.size();
    team_.for_each(count, [&](std::int64_t piece, int /*member*/) {
      const Int j = border(size, piece, count);
      const Int width = border(size, piece + 1, count) - j;
      call_.her2k('U', 'N', width, panel, -1, v + j, a_.stride, w + j, updates_.stride, 1,
                  a_.at(j, j), a_.stride);
      call_.gemm('N', 'C', j, width, panel, -1, v, a_.stride, w + j, updates_.stride, 1,
                 a_.at(0, j), a_.stride);
      call_.gemm('N', 'C', j, width, panel, -1, w, updates_.stride, v + j, a_.stride, 1,
                 a_.at(0, j), a_.stride);
    });
  }

  const Team& team_;
  const Routines<T>& call_;
  Matrix<T> a_;
  Results results_;
  Matrix<T> updates_;
};

}  // namespace tenon::lapack
