// Mapping a function over the first axis of some tensors.
#pragma once

#include <functional>

#include "dispatch/frame.hpp"

namespace tenon::graph {

using TensorFunction = std::function<dispatch::Tensors(dispatch::TensorSpan)>;

/// In place of a chunk size: as many slices as suit the device's caches and memory.
inline constexpr std::int64_t fitting_chunks = -1;

/// The function's results for each slice, stacked. All `batches` have as many slices, of which at
/// most `chunk_size` are computed at once, or all if that is 0.
dispatch::Tensors map_over(const TensorFunction& function, const dispatch::Tensors& batches,
                           std::int64_t chunk_size);

}  // namespace tenon::graph
