// What keeps a decomposition right at the ends of a dtype's range: scaling by powers of 2 where
// that changes nothing else, and otherwise a second attempt in a wider type.
#pragma once

#include <cmath>
#include <limits>

#include "algorithms/matrix.hpp"

namespace tenon::lapack {

template <class T>
using WideReal = std::conditional_t<std::is_same_v<real_of<T>, float>, double, long double>;

/// A type whose range holds products of many of T's largest and smallest numbers.
template <class T>
using Wide = std::conditional_t<is_complex<T>, std::complex<WideReal<T>>, WideReal<T>>;

template <class From, class To>
void convert(const Matrix<From>& source, const Matrix<To>& target) {
  for (Int j = 0; j < source.columns; ++j) {
    std::transform(source.at(0, j), source.at(source.rows, j), target.at(0, j),
                   [](const From& x) { return static_cast<To>(x); });
  }
}

/// The larger of the parts' magnitudes.
template <class T>
real_of<T> largest_part(T x) {
  return std::max(std::abs(std::real(x)), std::abs(std::imag(x)));
}

/// OpenBLAS multiplies by the reciprocal of a pivot. This says whether that leaves the normal
/// range.
template <class T>
bool is_extreme(T pivot) {
  constexpr auto least = std::numeric_limits<real_of<T>>::min();
  return pivot != T(0) && (largest_part(pivot) < least || largest_part(pivot) > 1 / least);
}

/// Whether what `factor_lu` made of a finite matrix may be wrong. OpenBLAS 0.3.29 leaves a column
/// of subnormal numbers as it was, even with a zero on top.
template <class T>
bool needs_wider_type(const Team& team, const Matrix<T>& factors) {
  const auto is_nonzero = [](T x) { return x != T(0); };
  for (Int i = 0; i < std::min(factors.rows, factors.columns); ++i) {
    const T pivot = factors(i, i);
    if (pivot == T(0) ? std::ranges::any_of(factors.part_of(i, Part::lower), is_nonzero)
                      : is_extreme(pivot)) {
      return true;
    }
  }
  return !is_finite(team, factors);
}

/// The power of 2 that brings the largest of some finite elements near 1.
template <class T>
int exponent_of(const Matrix<T>& a, Part part = Part::whole) {
  using Real = real_of<T>;
  using Limits = std::numeric_limits<Real>;
  // Magnitudes are ordered as their bits are, and a maximum of integers vectorises.
  using Bits = std::conditional_t<sizeof(Real) == 4, std::int32_t, std::int64_t>;
  Bits largest = 0;
  for (Int j = 0; j < a.columns; ++j) {
    for (const Real x : numbers_of(a.part_of(j, part))) {
      largest = std::max(largest, std::bit_cast<Bits>(std::abs(x)));
    }
  }
  return std::clamp(std::ilogb(std::bit_cast<Real>(largest)), Limits::min_exponent,
                    Limits::max_exponent - 2);
}

/// Divides by a power of 2, and returns its exponent.
template <class T>
int scale_down(const Matrix<T>& a, int exponent, Part part = Part::whole) {
  const auto factor = std::ldexp(real_of<T>(1), -exponent);
  for (Int j = 0; j < a.columns && exponent != 0; ++j) {
    for (auto& x : numbers_of(a.part_of(j, part))) x *= factor;
  }
  return exponent;
}

/// Scales no further than it must for sums of squares to be safe, so that the smaller elements of a
/// graded matrix survive.
template <class T>
int scale_if_extreme(const Matrix<T>& a) {
  constexpr int safe = std::numeric_limits<real_of<T>>::max_exponent / 4;
  const int exponent = exponent_of(a);
  return scale_down(a, exponent < -safe ? exponent : std::max(exponent - safe, 0));
}

}  // namespace tenon::lapack
