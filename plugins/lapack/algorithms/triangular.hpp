// Cholesky and LU factors, computed a block of columns at a time by a team.
//
// Each block is one task, which applies the blocks to its left as they are finished. So there is no
// barrier between steps, and a block stays in one cache. The blocks depend on the size alone, so
// the bits, and whether a borderline matrix fails, are the same at any thread count.
#pragma once

#include <algorithm>
#include <atomic>
#include <limits>

#include "algorithms/matrix.hpp"
#include "algorithms/tiny.hpp"

namespace tenon::lapack {

/// How many of a matrix's columns are finished.
class Progress {
 public:
  void wait_for(Int count) const {
    for (Int seen = count_; seen < count; seen = count_) count_.wait(seen);
  }
  void reach(Int count) {
    count_ = count;
    count_.notify_all();
  }

 private:
  std::atomic<Int> count_ = 0;
};

/// Wider blocks make faster products, and narrower ones more tasks.
inline Int block_width(Int size) { return std::clamp(size / 256 * 32, 64, 256); }

/// Up to this size the library does better alone.
inline constexpr Int largest_unblocked = 192;

/// Replaces the upper triangle of `a` by U, with U^H U = a. Returns whether there is one.
template <class T>
bool factor_cholesky(const Team& team, const Matrix<T>& a) {
  if (a.columns <= tiny::largest) return tiny::factor_cholesky(a);
  const Routines<T>& call = team.routines<T>();
  const auto factor_diagonal = [&](Int start, Int width) {
    if (call.potrf('U', width, a.at(start, start), a.stride) != 0) return false;
    // OpenBLAS takes a pivot that has overflowed to NaN for a positive one.
    return std::isfinite(std::real(a(start + width - 1, start + width - 1)));
  };
  if (a.columns <= largest_unblocked) return factor_diagonal(0, a.columns);

  const Int step = block_width(a.columns);
  Progress progress;
  std::atomic<bool> is_definite = true;
  team.for_each_block(a.columns, step, [&](Int j, Int width) {
    for (Int k = 0; k < j; k += step) {
      progress.wait_for(k + step);
      if (!is_definite) return;
      T* const block = a.at(k, j);
      call.gemm('C', 'N', step, width, k, -1, a.at(0, k), a.stride, a.at(0, j), a.stride, 1, block,
                a.stride);
      call.trsm('L', 'U', 'C', 'N', step, width, 1, a.at(k, k), a.stride, block, a.stride);
      call.herk('U', 'C', width, step, -1, block, a.stride, 1, a.at(j, j), a.stride);
    }
    is_definite = factor_diagonal(j, width);
    progress.reach(is_definite ? j + width : a.columns);
  });
  return is_definite;
}

/// As getrf: replaces `a` by L and U, and says with which row, from 1, each was exchanged.
template <class T>
void factor_lu(const Team& team, const Matrix<T>& a, Int* pivots) {
  if (std::max(a.rows, a.columns) <= tiny::largest) return tiny::factor_lu(a, pivots);
  const Routines<T>& call = team.routines<T>();
  const Int count = std::min(a.rows, a.columns);
  if (count <= largest_unblocked) {
    if (count > 0) call.getrf(a.rows, a.columns, a.data, a.stride, pivots);
    return;
  }

  const Int step = block_width(count);
  Progress progress;
  team.for_each_block(a.columns, step, [&](Int j, Int width) {
    for (Int k = 0; k < std::min(j, count); k += step) {
      const Int end = std::min(k + step, count);
      progress.wait_for(end);
      call.laswp(width, a.at(0, j), a.stride, k + 1, end, pivots, 1);
      call.trsm('L', 'L', 'N', 'U', end - k, width, 1, a.at(k, k), a.stride, a.at(k, j), a.stride);
      call.gemm('N', 'N', a.rows - end, width, end - k, -1, a.at(end, k), a.stride, a.at(k, j),
                a.stride, 1, a.at(end, j), a.stride);
    }
    if (j >= count) return;
    const Int end = std::min(j + width, count);
    call.getrf(a.rows - j, width, a.at(j, j), a.stride, pivots + j);
    for (Int i = j; i < end; ++i) pivots[i] += j;
    progress.reach(end);
  });
  // Only now that no one reads L can it take the later exchanges.
  team.for_each_block(count, step, [&](Int j, Int width) {
    if (j + width < count) call.laswp(width, a.at(0, j), a.stride, j + width + 1, count, pivots, 1);
  });
}

/// Whether `factor_lu` met a subnormal pivot, and so may be wrong. OpenBLAS 0.3.21 multiplies by
/// its reciprocal, which overflows. 0.3.29 leaves its column as it was, even with a zero on top.
template <class T>
bool has_met_tiny_pivot(const Matrix<T>& factors) {
  for (Int i = 0; i < std::min(factors.rows, factors.columns); ++i) {
    const T pivot = factors(i, i);
    const auto size = std::max(std::abs(std::real(pivot)), std::abs(std::imag(pivot)));
    const auto is_nonzero = [](T x) { return x != T{}; };
    if (size < std::numeric_limits<real_of<T>>::min() &&
        std::any_of(factors.at(i, i), factors.at(factors.rows, i), is_nonzero)) {
      return true;
    }
  }
  return false;
}

/// The slower way, which is right for those too. The two matrices have one layout.
template <class T>
void factor_lu_by_division(const Routines<T>& call, const Matrix<T>& original, const Matrix<T>& a,
                           Int* pivots) {
  std::copy(original.data, original.at(0, a.columns), a.data);
  call.getrf2(a.rows, a.columns, a.data, a.stride, pivots);
}

}  // namespace tenon::lapack
