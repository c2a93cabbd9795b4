// What kernels compute from constants, kept with the constants' storages.
#pragma once

#include <tenon/c/plugin.h>

#include "core/tensor.hpp"

namespace tenon::core {

/// The memory that holds it, filled on the first request, or null: see tenon_call_derive.
const void* derive(const TensorState& constant, const TenonDerivation& derivation);

/// For a storage that nobody holds any more.
void release_derived(Storage& storage) noexcept;

}  // namespace tenon::core
