// The sizes of the tiles of tiles.cuh, which the host needs too.
#pragma once

namespace tenon::gpu {

constexpr int product_threads = 256;
/// The threads along each side of a tile.
constexpr int product_side = 16;
/// The two lengths that a side can have. The longer is for sums of four bytes.
constexpr int small_tile = 4 * product_side;
constexpr int large_tile = 8 * product_side;

}  // namespace tenon::gpu
