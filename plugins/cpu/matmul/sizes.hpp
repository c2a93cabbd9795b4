// The sizes that a Multiplier's blocks and its packing must agree on.
#pragma once

#include <cstdint>

#include "copy/axes.hpp"
#include "copy/streaming.hpp"

namespace tenon::cpu {

/// A block of the right factor takes half of a second-level cache of 512 KiB.
inline constexpr std::int64_t right_block_size = 256 << 10;

constexpr std::int64_t round_up(std::int64_t value, std::int64_t unit) {
  return divide_up(value, unit) * unit;
}

/// An odd number of cache lines, so that rows this far apart do not evict each other.
constexpr std::int64_t padded(std::int64_t bytes) {
  return bytes <= line_size ? bytes : round_up(bytes, line_size) | line_size;
}

}  // namespace tenon::cpu
