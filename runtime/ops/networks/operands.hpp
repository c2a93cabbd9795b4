// The shapes and dtypes of the operands of linear layers and attention.
#pragma once

#include <algorithm>

#include "ops/support.hpp"

namespace tenon::ops {

/// All but the last `count` sizes.
inline Shape leading(const Shape& shape, std::size_t count) {
  return std::span(shape.data(), shape.size() - count);
}

inline Shape extended(Shape shape, std::initializer_list<std::int64_t> sizes) {
  for (const std::int64_t size : sizes) shape.push_back(size);
  return shape;
}

inline void check_broadcast(const char* name, const Shape& shape, const char* whole,
                            const Shape& full) {
  const auto fits = [](std::int64_t size, std::int64_t to) { return size == 1 || size == to; };
  if (shape.size() > full.size() ||
      !std::equal(shape.begin(), shape.end(), full.end() - shape.size(), fits)) {
    fail(ErrorCode::shape, "cannot broadcast the {} {} to the {} {}", name, shape, whole, full);
  }
}

/// Starting from the highest dtype makes the result independent of the inputs' order.
inline DType promoted(DType a, DType b, DType c) {
  return result_type(result_type(result_type(std::max({a, b, c}), a), b), c);
}

}  // namespace tenon::ops
