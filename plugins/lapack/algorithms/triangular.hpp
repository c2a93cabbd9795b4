// Cholesky and LU factors, computed a block of columns at a time by a team.
#pragma once

#include <algorithm>
#include <atomic>

#include "algorithms/blocks.hpp"
#include "algorithms/matrix.hpp"
#include "algorithms/plain.hpp"

namespace tenon::lapack {

/// Replaces the upper triangle of `a` by U, with U^H U = a. Returns whether there is one.
template <class T>
bool factor_cholesky(const Team& team, const Matrix<T>& a) {
  if (a.columns <= plain::largest) return plain::factor_cholesky(a);
  const Routines<T>& call = team.routines<T>();
  const auto factor_diagonal = [&](Int start, Int width) {
    if (call.potrf('U', width, a.at(start, start), a.stride) != 0) return false;
    // OpenBLAS takes a pivot that has overflowed to NaN for a positive one.
    return std::isfinite(std::real(a(start + width - 1, start + width - 1)));
  };
  if (a.columns <= largest_unblocked) return factor_diagonal(0, a.columns);

  const Int step = block_width(a.columns);
  std::atomic<bool> is_definite = true;
  factor_in_blocks(team, a.columns, step, [&](Int j, Int width, Progress& progress) {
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

/// As getrf: replaces `a` by L and U, and says with which row, from 1, each was exchanged. A
/// positive INFO says only that U has a zero on its diagonal, where the callers look for it.
template <class T>
void factor_lu(const Team& team, const Matrix<T>& a, Int* pivots) {
  if (std::max(a.rows, a.columns) <= plain::largest) return plain::factor_lu(a, pivots);
  const Routines<T>& call = team.routines<T>();
  const Int count = std::min(a.rows, a.columns);
  if (count <= largest_unblocked) {
    if (count > 0) call.getrf(a.rows, a.columns, a.data, a.stride, pivots);
    return;
  }

  const Int step = block_width(count);
  factor_in_blocks(team, a.columns, step, [&](Int j, Int width, Progress& progress) {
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

}  // namespace tenon::lapack
