// Encoded blocks one at a time: decoding them, and moving them into and out of panels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tenon/encodings.hpp>

namespace tenon::cpu {

/// Decodes `count` blocks of one of `encodings::all`, to the bits that its definition gives.
void decode_blocks(int encoding, float* target, const std::byte* blocks, std::int64_t count);

/// Fills a panel with `count` blocks of each of some rows, which are `stride` bytes apart. Rows
/// that are missing from a whole panel become zeros.
void interleave_blocks(int encoding, std::byte* panel, const std::byte* first, std::int64_t stride,
                       std::int64_t rows, std::int64_t count);

/// Gives one row's blocks back.
void extract_blocks(int encoding, std::byte* target, const std::byte* panel, std::int64_t row,
                    std::int64_t count);

}  // namespace tenon::cpu
