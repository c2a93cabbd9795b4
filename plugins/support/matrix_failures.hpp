// The error for a matrix that has no result, which reads the same on every device.
#pragma once

#include <cstdint>
#include <string>
#include <tenon/error.hpp>
#include <tenon/shape.hpp>

namespace tenon::support {

/// Why a matrix has no result, as the end of a sentence about it, or null if it has one.
using Failure = const char*;
inline constexpr Failure not_finite = "has an infinity or a NaN";
inline constexpr Failure not_definite = "is not positive definite";
inline constexpr Failure singular = "is singular";
inline constexpr Failure overflows = "overflows when it is divided by b";

/// `index` counts the matrices of the input's batch in row-major order.
[[noreturn]] inline void fail_for_matrix(const char* input, const Shape& batch, std::int64_t index,
                                         Failure failure) {
  Shape place = batch;
  for (std::size_t axis = batch.size(); axis-- > 0; index /= batch[axis]) {
    place[axis] = index % batch[axis];
  }
  const std::string which = batch.empty() ? "" : "matrix " + to_string(place) + " of the batch ";
  throw Error(ErrorCode::linalg, which + input + " " + failure);
}

/// Which matrix of a batch is the one at `index` once that batch is broadcast.
inline std::int64_t index_within(const Shape& own, const Shape& broadcast, std::int64_t index) {
  std::int64_t result = 0;
  std::int64_t stride = 1;
  for (std::int64_t axis = -1; axis >= -std::ssize(own); --axis) {
    result += index % broadcast[axis] % own[axis] * stride;
    index /= broadcast[axis];
    stride *= own[axis];
  }
  return result;
}

}  // namespace tenon::support
