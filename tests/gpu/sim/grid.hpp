// Runs a kernel's threads, one at a time. One thread of the host at a time may do so.
#pragma once

#include <cstdint>
#include <string>

#include "machine.hpp"
#include "memory.hpp"

namespace tenon::sim {

struct Launch {
  Module& module;
  const void* parameter;
  int device;
  std::int64_t blocks;
  int threads;
  int warp_size;
  /// Whether the last block, warp and lane go first.
  bool reversed;
};

/// Gives what went wrong, or nothing. It opens the blocks of memory that the kernel touches.
std::string run_grid(const Launch& launch, Memory& memory);

}  // namespace tenon::sim
