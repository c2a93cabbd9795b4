// Views of column-major matrices, and the plain passes over their elements.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <complex>
#include <limits>
#include <span>

#include "algorithms/team.hpp"

namespace tenon::lapack {

template <class T>
T conjugate(T x) {
  if constexpr (is_complex<T>) {
    return std::conj(x);
  } else {
    return x;
  }
}

/// Elements at equal distances: a row or a column.
template <class T>
struct Line {
  T* data;
  Int size;
  std::int64_t step;

  T& operator[](Int index) const { return data[index * step]; }

  void scale(T factor) const {
    for (Int i = 0; i < size; ++i) (*this)[i] *= factor;
  }

  /// Makes the first element of largest magnitude real and positive. Returns the factor it took.
  T normalise() const {  // NOLINT(modernize-use-nodiscard)
    Int place = 0;
    double largest = 0;
    for (Int i = 0; i < size; ++i) {
      const double square = std::norm(std::complex<double>((*this)[i]));
      if (square > largest) {
        largest = square;
        place = i;
      }
    }
    if (largest == 0) return 1;
    const real_of<T> magnitude = std::abs((*this)[place]);
    const T factor = conjugate((*this)[place]) / magnitude;
    scale(factor);
    (*this)[place] = magnitude;
    return factor;
  }
};

/// Which elements of a matrix count. The triangles have LAPACK's letters.
enum class Part : char { whole = 'A', upper = 'U', lower = 'L' };

template <class T>
struct Matrix {
  T* data;
  Int rows;
  Int columns;
  /// From one column to the next. LAPACK wants at least 1, even without rows.
  Int stride = std::max(rows, 1);

  [[nodiscard]] T* at(Int row, Int column) const {
    return data + row + (std::int64_t{column} * stride);
  }
  T& operator()(Int row, Int column) const { return *at(row, column); }
  [[nodiscard]] Matrix some_rows(Int start, Int count) const {
    return {at(start, 0), count, columns, stride};
  }
  [[nodiscard]] Matrix some_columns(Int start, Int count) const {
    return {at(0, start), rows, count, stride};
  }
  [[nodiscard]] Line<T> row(Int index) const { return {at(index, 0), columns, stride}; }
  [[nodiscard]] Line<T> column(Int index) const { return {at(0, index), rows, 1}; }

  /// What `part` has of one column, by default with the diagonal.
  [[nodiscard]] std::span<T> part_of(Int column, Part part, bool is_strict = false) const {
    const Int skipped = is_strict ? 1 : 0;
    return {at(part == Part::lower ? column + skipped : 0, column),
            at(part == Part::upper ? column + 1 - skipped : rows, column)};
  }

  void fill(T value) const {
    for (Int j = 0; j < columns; ++j) std::fill_n(at(0, j), rows, value);
  }
  void fill_with_nan() const { fill(T(1) * std::numeric_limits<real_of<T>>::quiet_NaN()); }
  void make_identity() const {
    fill(0);
    for (Int i = 0; i < std::min(rows, columns); ++i) (*this)(i, i) = 1;
  }
};

/// The real and imaginary parts, in a row.
template <class T>
auto numbers_of(std::span<T> elements) {
  using Real = real_of<std::remove_const_t<T>>;
  using Number = std::conditional_t<std::is_const_v<T>, const Real, Real>;
  return std::span(reinterpret_cast<Number*>(elements.data()),
                   elements.size_bytes() / sizeof(Real));
}

template <class T>
bool is_finite(std::span<T> elements) {
  using Real = real_of<std::remove_const_t<T>>;
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  using Limits = std::numeric_limits<Real>;
  // Only an exponent of all ones carries into the sign. Unlike std::isfinite, this vectorises.
  Bits carries = 0;
  for (const Real number : numbers_of(elements)) {
    carries |= (std::bit_cast<Bits>(number) & std::bit_cast<Bits>(Limits::infinity())) +
               std::bit_cast<Bits>(Limits::min());
  }
  return std::countl_zero(carries) != 0;
}

/// Calls `pass(column)` for each column, in parallel if there are many elements.
template <class T, class Pass>
void for_each_column(const Team& team, const Matrix<T>& a, const Pass& pass) {
  constexpr Int elements_per_task = 1 << 15;
  team.for_each_block(a.columns, (elements_per_task / a.stride) + 1, [&](Int start, Int width) {
    for (Int j = start; j < start + width; ++j) pass(j);
  });
}

template <class T>
bool is_finite(const Team& team, const Matrix<T>& a, Part part = Part::whole,
               bool is_strict = false) {
  if (part == Part::whole && a.stride == a.rows && a.rows <= 32 && a.columns <= 32) {
    return is_finite(std::span(a.data, static_cast<std::size_t>(a.rows * a.columns)));
  }
  std::atomic<bool> finite = true;
  for_each_column(team, a, [&](Int j) {
    if (!is_finite(a.part_of(j, part, is_strict))) finite = false;
  });
  return finite;
}

/// Clears what a Hermitian matrix's upper triangle does not say: the lower one, and the diagonal's
/// imaginary part. Returns whether the rest is finite.
template <class T>
bool keep_upper_triangle(const Team& team, const Matrix<T>& a) {
  std::atomic<bool> finite = true;
  for_each_column(team, a, [&](Int j) {
    a(j, j) = std::real(a(j, j));
    std::ranges::fill(a.part_of(j, Part::lower, true), T(0));
    if (!is_finite(a.part_of(j, Part::upper))) finite = false;
  });
  return finite;
}

}  // namespace tenon::lapack
