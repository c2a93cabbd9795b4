// Another form of the commonest tile kernels, which spares the engine a pass through a buffer. It
// gives the same bits, and no kernel needs it.
#pragma once

#include <tenon/c/plugin.h>

#include "vector/target.hpp"

namespace tenon::cpu {

/// `tile` with streaming stores, or null. Where arithmetic takes as long as memory does, the two
/// then overlap.
TenonTileFunction streaming_variant(Target target, TenonTileFunction tile);

}  // namespace tenon::cpu
