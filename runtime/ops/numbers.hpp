// Reading the numbers that the ops of creation and of random draws take as attributes.
#pragma once

#include "ops/support.hpp"

namespace tenon::ops {

/// It holds the differences of all 64-bit integers.
__extension__ using Wide = __int128;

/// A number that is not complex.
template <class T>
T value_of(const Scalar& number) {
  const TenonValue& value = number.raw();
  if (value.kind == TENON_KIND_REAL) return static_cast<T>(value.as.real);
  if (value.kind == TENON_KIND_UNSIGNED) return static_cast<T>(value.as.natural);
  return static_cast<T>(value.as.integer);
}

/// Fails if the dtype is an integer that cannot hold the number's whole part.
template <class T>
void check_fits(T number, DType dtype) {
  if (!dtypes::integer.contains(dtype)) return;
  const auto wide = static_cast<long double>(number);
  if (!(wide > iinfo(dtype).min - 1.0L && wide < iinfo(dtype).max + 1.0L)) {
    fail(ErrorCode::out_of_range, "the number {} does not fit {}", number, dtype);
  }
}

}  // namespace tenon::ops
