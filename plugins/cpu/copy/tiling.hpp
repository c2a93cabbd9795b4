// Plans the tiles of a copy whose source and target run in different directions.
//
// The copy is seen as matrices of items. An item is the run of elements that is contiguous on both
// sides, often a single one. The columns are axes that are consecutive in the target, and the rows
// are axes that are consecutive in the source, so that many short axes act as one long one.
#pragma once

#include <vector>

#include "copy/job.hpp"

namespace tenon::cpu {

inline constexpr std::size_t no_axis = TENON_MAX_RANK;

/// One side of a tile: some whole axes, and part of a last one.
struct TileSide {
  std::int64_t whole = 1;  ///< The product of the whole axes.
  std::size_t last = no_axis;

  [[nodiscard]] std::int64_t length(const BoxWalk& tile) const {
    return last == no_axis ? 1 : whole * tile.extent(last);
  }
};

struct TilePlan {
  std::int64_t item = 1;  ///< In elements.
  TileSide rows;
  TileSide columns;
  /// In the source.
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  std::vector<std::int64_t> column_offsets;  ///< Instead of the stride, for several axes.

  /// A tile passes through a Stage in bands of this many rows.
  std::int64_t band_rows = 1;
  /// This many rows continue each other in the target, and are written as one piece.
  std::int64_t piece_rows = 1;
  std::vector<std::int64_t> piece_offsets;
  /// Pieces use seams in turn. Each finds the one of the piece that it continues, which is either
  /// in the same tile or in the tile before.
  std::size_t seam_count = 1;

  /// If the job streams: the cache lines that a tile reads, in the order in which to fetch them.
  std::vector<std::int64_t> source_lines;
  /// By how many lines fetching should run ahead of reading.
  std::size_t lead = 0;
};

/// Also sets the steps of the job's axes, so that their boxes are the tiles.
TilePlan plan_tiles(CopyJob& job);

}  // namespace tenon::cpu
