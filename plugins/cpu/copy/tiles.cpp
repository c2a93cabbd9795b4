// Copies tile by tile. Each band of a tile is transposed into the first-level cache, cast there,
// and written out while later ones are fetched.
#include "copy/streaming.hpp"
#include "copy/tiling.hpp"

namespace tenon::cpu {
namespace {

/// Shares out among a tile's bands the lines to fetch: first the rest of its own, then the first of
/// the next tile.
class Fetcher {
 public:
  Fetcher(const TilePlan& plan, std::int64_t bands, std::int64_t tile, std::int64_t next_tile)
      : share_(static_cast<std::size_t>(divide_up(std::ssize(plan.source_lines), bands))),
        tile_(tile),
        next_tile_(next_tile) {
    if (share_ == 0) return;
    const std::span<const std::int64_t> all = plan.source_lines;
    const std::size_t own = (all.size() - std::min(plan.lead, all.size())) / share_ * share_;
    own_ = all.last(own);
    next_ = all.first(all.size() - own);
  }

  Lookahead next(const std::byte* source) {
    return own_.empty() ? Lookahead{source, next_tile_, take(next_)}
                        : Lookahead{source, tile_, take(own_)};
  }

 private:
  std::span<const std::int64_t> take(std::span<const std::int64_t>& lines) const {
    const auto result = lines.first(std::min(share_, lines.size()));
    lines = lines.subspan(result.size());
    return result;
  }

  std::size_t share_;
  std::int64_t tile_;
  std::int64_t next_tile_;
  std::span<const std::int64_t> own_;
  std::span<const std::int64_t> next_;
};

/// One thread's part of the work.
class TileCopier {
 public:
  TileCopier(const CopyJob& job, const TilePlan& plan)
      : job_(job),
        plan_(plan),
        gather_(gather_function(job.vector_target,
                                static_cast<std::size_t>(plan.item * job.source_size))),
        scatter_(scatter_function(job.vector_target)),
        stream_(stream_pieces_function(job.vector_target)),
        seam_storage_(job.streaming ? plan.seam_count : 0),
        seams_{seam_storage_} {}

  void copy(std::int64_t begin, std::int64_t end) {
    BoxWalk tile(job_.layout.axes(), begin);
    BoxWalk next = tile;
    for (std::int64_t i = begin; i < end; ++i, tile.advance()) {
      next.advance();
      copy_tile(tile, next.source());
    }
    for (Seam& seam : seam_storage_) close(seam);
    if (job_.streaming) finish_streaming();
  }

 private:
  void copy_tile(const BoxWalk& tile, std::int64_t next_tile) {
    const std::int64_t rows = plan_.rows.length(tile);
    const std::int64_t columns = plan_.columns.length(tile);
    const std::int64_t row_bytes = columns * plan_.item * job_.target_size;
    const std::int64_t band_pieces = plan_.band_rows / plan_.piece_rows;
    Fetcher fetcher(plan_, divide_up(rows, plan_.band_rows), tile.source(), next_tile);

    Gather source{job_.layout.source() + tile.source(), plan_.item * job_.source_size,
                  plan_.row_stride, plan_.column_stride,
                  plan_.column_offsets.empty() ? nullptr : plan_.column_offsets.data()};
    Pieces pieces{job_.layout.target() + tile.target(), plan_.piece_offsets.data(), band_pieces,
                  plan_.piece_rows * row_bytes};
    seams_.next = 0;
    for (std::int64_t left = rows;; left -= plan_.band_rows) {
      const std::int64_t band = std::min(plan_.band_rows, left);
      if (band < plan_.band_rows) {
        pieces.count = divide_up(band, plan_.piece_rows);
        pieces.bytes = std::min(band, plan_.piece_rows) * row_bytes;
      }
      copy_band(pieces, source, band, columns, fetcher.next(job_.layout.source()));
      if (band == left) return;
      source.data += band * plan_.row_stride;
      pieces.offsets += band_pieces;
    }
  }

  void copy_band(const Pieces& pieces, const Gather& source, std::int64_t rows,
                 std::int64_t columns, const Lookahead& lookahead) {
    // A band that is one run of the target needs no last stage, unless it streams.
    const bool direct = pieces.count == 1 && !job_.streaming;
    std::byte* const result = direct ? pieces.target + pieces.offsets[0] : finished_.data();
    if (job_.converts) {
      gather_(gathered_.data(), source, rows, columns);
      job_.cast(result, gathered_.data(), static_cast<std::size_t>(rows * columns * plan_.item));
    } else {
      gather_(result, source, rows, columns);
    }
    if (job_.streaming) {
      stream_(pieces, finished_, seams_, lookahead);
    } else if (!direct) {
      scatter_(pieces.target, pieces.offsets, result, pieces.count, pieces.bytes);
    }
  }

  const CopyJob& job_;
  const TilePlan& plan_;
  GatherFunction gather_;
  ScatterFunction scatter_;
  StreamPiecesFunction stream_;
  std::vector<Seam> seam_storage_;
  Seams seams_;
  Stage gathered_;
  Stage finished_;
};

}  // namespace

void copy_by_tiles(CopyJob& job) {
  const TilePlan plan = plan_tiles(job);
  job.share_out(BoxWalk::box_count(job.layout.axes()), [&](std::int64_t begin, std::int64_t end) {
    TileCopier(job, plan).copy(begin, end);
  });
}

}  // namespace tenon::cpu
