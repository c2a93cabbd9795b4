// Finds the values that a conversion would turn into infinities, or saturate, or wrap.
#pragma once

#include <cstddef>
#include <span>
#include <tenon/dtype.hpp>

namespace tenon::io {

/// Whether some value of `from` is out of the range of `to`.
bool can_overflow(DType from, DType to);

/// Fails, and names the value, if one of these elements of `from` is out of the range of `to`.
void require_in_range(std::span<const std::byte> elements, DType from, DType to);

}  // namespace tenon::io
