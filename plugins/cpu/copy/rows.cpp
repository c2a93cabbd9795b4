// Copies in the target's order, a piece of a row or a few rows at a time.
#include <bit>
#include <cstdlib>

#include "copy/job.hpp"
#include "copy/streaming.hpp"

namespace tenon::cpu {
namespace {

/// The bytes that one step of a streaming copy reads and writes. In longer steps, reading and
/// writing would take turns instead of overlapping.
constexpr std::int64_t streaming_step = 1024;
/// The elements that one step takes, if it casts straight into the target.
constexpr std::int64_t direct_step = 65536;

constexpr auto line_offsets = [] {
  std::array<std::int64_t, Stage::capacity / line_size> offsets{};
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    offsets[i] = static_cast<std::int64_t>(i) * line_size;
  }
  return offsets;
}();

/// Copies matrices that fit a Stage: gathers, casts and scatters, each only if it must.
class BlockCopier {
 public:
  explicit BlockCopier(const CopyJob& job)
      : job_(job),
        move_source_(block_function(job.vector_target, static_cast<std::size_t>(job.source_size))),
        move_target_(block_function(job.vector_target, static_cast<std::size_t>(job.target_size))) {
  }

  void copy(Block<std::byte> target, Block<const std::byte> source, std::int64_t rows,
            std::int64_t columns) {
    const std::int64_t size = job_.target_size;
    if (!job_.converts) {
      move_target_(target, source, rows, columns);
    } else if (is_packed(target, size, rows, columns)) {
      pack(target.data, source, rows, columns);
    } else {
      pack(converted_.data(), source, rows, columns);
      move_target_(target, {converted_.data(), columns * size, size}, rows, columns);
    }
  }

  /// Converts a matrix into consecutive elements.
  void pack(std::byte* target, Block<const std::byte> source, std::int64_t rows,
            std::int64_t columns) {
    const std::int64_t size = job_.source_size;
    if (!is_packed(source, size, rows, columns)) {
      move_source_({job_.converts ? gathered_.data() : target, columns * size, size}, source, rows,
                   columns);
      if (!job_.converts) return;
      source.data = gathered_.data();
    }
    job_.cast(target, source.data, static_cast<std::size_t>(rows * columns));
  }

 private:
  static bool is_packed(auto block, std::int64_t size, std::int64_t rows, std::int64_t columns) {
    return block.column_stride == size && (rows == 1 || block.row_stride == columns * size);
  }

  const CopyJob& job_;
  BlockFunction move_source_;
  BlockFunction move_target_;
  Stage gathered_;
  Stage converted_;
};

void stream_rows(const CopyJob& job, std::int64_t begin, std::int64_t end) {
  const CopyLayout& layout = job.layout;
  const CopyAxis columns = layout.axes().front();
  const StreamPiecesFunction stream = stream_pieces_function(job.vector_target);
  // Elements further apart are left to the processor's own prefetcher.
  const std::int64_t span = std::abs(columns.source) * columns.step;
  const bool prefetching = span != 0 && span <= Stage::capacity;
  const auto lines =
      std::span(line_offsets)
          .first(static_cast<std::size_t>(prefetching ? divide_up(span, line_size) : 0));
  const std::int64_t lowest = std::min<std::int64_t>(0, columns.source * (columns.step - 1));

  BlockCopier copier(job);
  Stage stage;
  Seam seam;
  Seams seams{{&seam, 1}};
  BoxWalk walk(layout.axes(), begin);
  BoxWalk ahead(layout.axes(), begin + (prefetching ? divide_up(prefetch_distance, span) : 0));
  for (std::int64_t box = begin; box < end; ++box, walk.advance(), ahead.advance()) {
    const std::int64_t count = walk.extent(0);
    const std::int64_t offset = walk.target();
    copier.pack(stage.data(), {layout.source() + walk.source(), 0, columns.source}, 1, count);
    stream({layout.target(), &offset, 1, count * job.target_size}, stage, seams,
           {layout.source(), ahead.source() + lowest, lines});
  }
  close(seam);
  finish_streaming();
}

/// Without a Stage between them, the cast's arithmetic overlaps the stores.
void stream_directly(const CopyJob& job, std::int64_t begin, std::int64_t end) {
  const std::int64_t per_unit = cast_unit / job.target_size;
  BoxWalk walk(job.layout.axes(), begin);
  for (std::int64_t box = begin; box < end; ++box, walk.advance()) {
    std::byte* const target = job.layout.target() + walk.target();
    const std::byte* const source = job.layout.source() + walk.source();
    const auto run = [&](CastFunction cast, std::int64_t first, std::int64_t last) {
      cast(target + (first * job.target_size), source + (first * job.source_size),
           static_cast<std::size_t>(last - first));
    };
    const std::int64_t count = walk.extent(0);
    const std::int64_t head =
        std::min(count, (line_size - offset_in_line(target)) % line_size / job.target_size);
    const std::int64_t tail = count - ((count - head) % per_unit);
    run(job.cast, 0, head);
    run(job.streaming_cast, head, tail);
    run(job.cast, tail, count);
  }
  finish_streaming();
}

void copy_blocks(const CopyJob& job, std::int64_t begin, std::int64_t end) {
  const CopyLayout& layout = job.layout;
  const bool flat = layout.axes().size() == 1;
  const CopyAxis columns = layout.axes().front();
  const CopyAxis rows = layout.axes()[flat ? 0 : 1];
  BlockCopier copier(job);
  BoxWalk walk(layout.axes(), begin);
  for (std::int64_t box = begin; box < end; ++box, walk.advance()) {
    copier.copy({layout.target() + walk.target(), rows.target, columns.target},
                {layout.source() + walk.source(), rows.source, columns.source},
                flat ? 1 : walk.extent(1), walk.extent(0));
  }
}

/// Chooses the second axis of a block, and the block's shape.
void shape_blocks(std::span<CopyAxis> axes, std::int64_t capacity) {
  CopyAxis& columns = axes.front();
  columns.step = std::min(columns.count, capacity);
  if (axes.size() == 1) return;

  const auto others = axes.subspan(1);
  auto rows = std::ranges::min_element(others, {}, source_distance);
  if (source_distance(*rows) < source_distance(columns)) {
    // A transpose: use whole cache lines on both sides.
    columns.step = std::min(columns.count, capacity / std::min<std::int64_t>(rows->count, 32));
  } else {
    rows = others.begin();
  }
  if (columns.step * rows->count < 64)
    rows = std::ranges::max_element(others, {}, &CopyAxis::count);
  std::rotate(others.begin(), rows, rows + 1);
  others.front().step = capacity / columns.step;
}

}  // namespace

void copy_by_rows(CopyJob& job) {
  const std::span<CopyAxis> axes = job.layout.axes();
  CopyAxis& columns = axes.front();
  // A complex number may lie across two lines, since it is aligned only as its parts are.
  const bool direct = job.streaming_cast != nullptr && columns.source == job.source_size &&
                      columns.count >= direct_step &&
                      offset_in_line(job.layout.target()) % job.target_size == 0;
  auto* copy = copy_blocks;
  if (!job.streaming || columns.target != job.target_size) {
    shape_blocks(axes, Stage::capacity / std::max(job.target_size, job.source_size));
  } else if (direct) {
    copy = stream_directly;
    columns.step = direct_step;
  } else {
    copy = stream_rows;
    const std::int64_t step = streaming_step / (job.target_size + job.source_size);
    columns.step = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(step)));
  }
  job.share_out(BoxWalk::box_count(axes),
                [&](std::int64_t begin, std::int64_t end) { copy(job, begin, end); });
}

}  // namespace tenon::cpu
