// Other forms of the commonest tile kernels, which spare the engine a pass through a buffer. They
// give the same bits, and no kernel needs them.
#pragma once

#include <tenon/c/plugin.h>

#include <cstddef>
#include <cstdint>

#include "copy/moves.hpp"

namespace tenon::cpu {

/// Takes two axes at once, and keeps a broadcast element in a register, as for `x - column`. The
/// columns of each matrix are consecutive, or in one of the inputs all the same element.
using PlaneFunction = void (*)(Block<std::byte> output, Block<const std::byte> first,
                               Block<const std::byte> second, std::int64_t rows,
                               std::int64_t columns);

/// The plane function that computes what `tile` does, or null.
PlaneFunction plane_variant(Target target, TenonTileFunction tile);

/// `tile` with streaming stores, or null. Where arithmetic takes as long as memory does, the two
/// then overlap.
TenonTileFunction streaming_variant(Target target, TenonTileFunction tile);

}  // namespace tenon::cpu
