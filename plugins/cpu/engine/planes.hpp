// A second form of the commonest tile kernels, which takes two axes at once and keeps a broadcast
// element in a register. A call such as `x - column` or `x * 2` then needs no buffer.
#pragma once

#include <tenon/tenon.h>

#include <cstddef>
#include <cstdint>

#include "copy/moves.hpp"

namespace tenon::cpu {

/// The columns of each matrix are consecutive, or in one of the inputs all the same element.
using PlaneFunction = void (*)(Block<std::byte> output, Block<const std::byte> first,
                               Block<const std::byte> second, std::int64_t rows,
                               std::int64_t columns);

/// The plane function that computes what `tile` does, or null.
PlaneFunction plane_function(Target target, TenonTileFunction tile);

}  // namespace tenon::cpu
