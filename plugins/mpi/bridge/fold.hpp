// The arithmetic of the reductions.
#pragma once

#include <cstddef>

#include "request.hpp"

namespace tenon::mpi {

/// Reduces `rows` consecutive rows of `bytes` each to one, in order. MPI's own ops lack the 16-bit
/// floats, may drop a NaN or saturate, and may round otherwise on each rank and at each length.
void fold(const Request& request, const std::byte* terms, std::size_t rows, std::size_t bytes,
          std::byte* result);

}  // namespace tenon::mpi
