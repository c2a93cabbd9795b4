// Checks indices before anything is read or written through them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tenon/tensor.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

/// The indices as contiguous int64, in which an axis that repeats one element has size 1. Throws
/// an error that names the first one outside [-length, length).
Tensor checked_indices(Target target, const Tensor& indices, std::size_t axis, std::int64_t length);

}  // namespace tenon::cpu
