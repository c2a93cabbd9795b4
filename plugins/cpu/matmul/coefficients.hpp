// The numbers that scale a product and its addend, as the updates read them.
#pragma once

#include <array>
#include <cstddef>
#include <tenon/value.hpp>

namespace tenon::cpu {

/// The bytes of one element of a working dtype.
using Coefficient = std::array<std::byte, 16>;

/// The number for a product of `dtype`. For integers it must be a whole one.
Coefficient coefficient(const Scalar& number, DType dtype);

/// The bytes of the coefficient 1.
const std::byte* one(DType working);

}  // namespace tenon::cpu
