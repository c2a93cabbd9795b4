// The arithmetic of matrix products, on cache-sized blocks in the working dtype.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <tenon/dtype.hpp>

#include "vector/target.hpp"

namespace tenon::cpu {

/// A block of a Factor. Where vectors run across its lines, those come in panels as wide as a tile.
struct Lines {
  const std::byte* data;
  std::int64_t line_stride;
  std::int64_t depth_stride;
  std::int64_t panel_stride;
};

/// A Product whose result and addend have consecutive columns.
struct Update {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  Lines left;
  Lines right;
  std::byte* result;
  std::int64_t result_stride;
  const std::byte* addend;  ///< May be null.
  std::int64_t addend_stride;
  const std::byte* alpha;
  const std::byte* beta;
  bool conjugate_left;
  bool conjugate_right;
  bool paired;
  /// Memory that the next update needs, and that this one fetches into the cache as it computes.
  std::span<const std::byte> upcoming;
  /// The update before it has read the same left lines, so they need no prefetching.
  bool repeats_left = false;
  /// If set, the right lines are of this 16-bit floating dtype, and are widened in registers.
  std::optional<DType> narrow_right{};
};

/// The code for one working dtype on one target.
struct Updates {
  /// Sums outer products, with vectors along the result's rows. The right lines are adjacent, as
  /// are the left ones if they are paired.
  void (*outer)(const Update&);
  /// Takes dot products, with vectors along the inner axis, which is consecutive on both sides.
  void (*inner)(const Update&);
  /// Copies whole panels of adjacent lines, so that each is consecutive.
  void (*pack)(std::byte* target, const Lines& source, std::int64_t panels, std::int64_t depth);
  /// Adds consecutive elements to others.
  void (*add)(std::byte* totals, const std::byte* terms, std::int64_t count);
  /// The size of `outer`'s tiles.
  std::int64_t tile_rows;
  std::int64_t tile_columns;
  std::uint64_t vector_size;  ///< In bytes, and a power of two.
  bool widens;                ///< Whether `outer` and `inner` take a `narrow_right`.
};

/// `outer` takes two panels at once for so few rows, and fetches them ahead by itself.
inline constexpr std::int64_t most_thin_rows = 3;

const Updates& updates_for(Target target, DType working);

}  // namespace tenon::cpu
