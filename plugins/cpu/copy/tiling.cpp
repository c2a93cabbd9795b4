// Chooses a tile's axes and size. Memory reads fast only in long runs, but takes streaming stores
// at nearly full speed even line by line, so tiles are tall and narrow.
#include "copy/tiling.hpp"

#include <cstdlib>
#include <numeric>

#include "copy/streaming.hpp"

namespace tenon::cpu {
namespace {

/// The bytes that a tile should read consecutively, and the fewest that it should write so.
constexpr std::int64_t source_run = 4096;
constexpr std::int64_t target_run = 128;
/// From this many bytes, the ragged ends of a run in the target do not matter.
constexpr std::int64_t long_run = 1024;
/// The bytes that a tile reads. It shares the second-level cache with the next one.
constexpr std::int64_t tile_size = 32768;
/// The bytes of a band. In larger ones, reading and writing would take turns, not overlap.
constexpr std::int64_t band_size = 2048;
/// The bytes of each column that are fetched together.
constexpr std::int64_t slab_run = 256;
/// In lines: enough to cover the latency of memory.
constexpr std::int64_t least_lead = 128;
/// The most entries that a table of offsets should have.
constexpr std::int64_t table_size = 512;

/// The fewest items that fill whole lines.
std::int64_t items_per_line(std::int64_t item) { return line_size / std::gcd(item, line_size); }

/// Cuts `count` into nearly equal parts, so that the last is no sliver. Their length is near
/// `wanted`, at most `limit`, and if it can be a multiple of `granule`.
std::int64_t part_length(std::int64_t count, std::int64_t wanted, std::int64_t limit,
                         std::int64_t granule) {
  const std::int64_t parts = std::max(divide_up(count, limit), (count + (wanted / 2)) / wanted);
  const std::int64_t length = divide_up(count, parts);
  if (parts == 1 || length < granule) return length;
  return std::min(divide_up(length, granule), limit / granule) * granule;
}

/// Appends an offset within each line of the runs that have `length` bytes from `shift` past the
/// sorted `starts`. A run that starts within a line reaches into one more, which is left to
/// whatever continues the run unless `to_the_end`.
void append_lines(std::vector<std::int64_t>& lines, std::span<const std::int64_t> starts,
                  std::int64_t shift, std::int64_t length, bool to_the_end) {
  for (auto run = starts.begin(); run != starts.end();) {
    const std::int64_t begin = *run;
    std::int64_t end = begin;
    for (; run != starts.end() && *run < end + line_size; ++run) end = *run + length;
    for (std::int64_t at = begin; at < end; at += line_size) lines.push_back(shift + at);
    if (to_the_end) lines.push_back(shift + end - 1);
  }
}

/// Indices into the layout's axes, fastest first.
using AxisList = std::vector<std::size_t>;

class Planner {
 public:
  explicit Planner(CopyJob& job) : job_(job), axes_(job.layout.axes()) {
    if (axes_.front().source == job.source_size) {
      plan_.item = axes_.front().step = axes_.front().count;
      taken_ = 1;
    }
    source_item_ = plan_.item * job.source_size;
    target_item_ = plan_.item * job.target_size;
    staged_item_ = std::max(source_item_, target_item_);
  }

  TilePlan plan() && {
    assign_axes();
    choose_size();
    choose_bands();
    if (!rows_.empty()) plan_.row_stride = axes_[rows_.front()].source;
    if (columns_.size() == 1) plan_.column_stride = axes_[columns_.front()].source;
    if (columns_.size() > 1) plan_.column_offsets = offsets(columns_, &CopyAxis::source);
    if (job_.streaming) list_source_lines();
    return std::move(plan_);
  }

 private:
  [[nodiscard]] bool is_free(std::size_t axis) const { return (taken_ >> axis & 1U) == 0; }

  void take(AxisList& side, std::size_t axis) {
    side.push_back(axis);
    taken_ |= std::uint64_t{1} << axis;
  }

  [[nodiscard]] std::int64_t product(const AxisList& side,
                                     std::int64_t CopyAxis::* member = &CopyAxis::count) const {
    std::int64_t result = 1;
    for (const std::size_t axis : side) result *= axes_[axis].*member;
    return result;
  }

  /// The free axis that continues the columns in the target.
  [[nodiscard]] std::size_t next_column() const {
    const std::int64_t stride = product(columns_) * target_item_;
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      if (is_free(i) && axes_[i].target == stride) return i;
    }
    return no_axis;
  }

  /// The free axis that is densest in the source, if it continues the rows so far.
  [[nodiscard]] std::size_t next_row() const {
    std::size_t best = no_axis;
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      if (is_free(i) &&
          (best == no_axis || source_distance(axes_[i]) < source_distance(axes_[best]))) {
        best = i;
      }
    }
    if (best == no_axis || rows_.empty()) return best;
    const bool continues = std::abs(axes_[best].source) == product(rows_) * axes_[rows_[0]].source;
    return continues ? best : no_axis;
  }

  /// The side whose run is shorter takes the next axis, for often both want the same one.
  void assign_axes() {
    while (true) {
      const std::int64_t written = product(columns_) * target_item_;
      const std::int64_t read = product(rows_) * footprint();
      const std::size_t column = written < long_run ? next_column() : no_axis;
      const std::size_t row = read < source_run ? next_row() : no_axis;
      if (column != no_axis && (row == no_axis || columns_come_first(column, row, written, read))) {
        take(columns_, column);
      } else if (row != no_axis) {
        if (axes_[row].source < 0) job_.layout.reverse(axes_[row]);
        take(rows_, row);
      } else {
        return;
      }
    }
  }

  [[nodiscard]] bool columns_come_first(std::size_t column, std::size_t row, std::int64_t written,
                                        std::int64_t read) const {
    if (column == row && rows_.empty()) {
      // As the first of the rows, the axis lengthens the target's runs too.
      return written < target_run &&
             (axes_[row].source < 0 || written * axes_[row].count < target_run);
    }
    if (columns_.empty()) return true;
    return !rows_.empty() && (written < target_run || written < read);
  }

  /// Gives a side about `wanted` items, at most `limit`, and if it can a multiple of `granule`.
  /// Drops the axes beyond them.
  TileSide cut(AxisList& side, std::int64_t wanted, std::int64_t limit, std::int64_t granule) {
    if (side.empty()) return {};
    wanted = std::min(wanted, limit);
    std::int64_t whole = 1;
    std::size_t last = 0;
    for (; last + 1 < side.size() && whole * axes_[side[last]].count < wanted; ++last) {
      whole *= axes_[side[last]].step = axes_[side[last]].count;
    }
    side.resize(last + 1);
    CopyAxis& axis = axes_[side.back()];
    axis.step = part_length(axis.count, divide_up(wanted, whole), limit / whole,
                            granule / std::gcd(granule, whole));
    return {whole, side.back()};
  }

  void choose_size() {
    const std::int64_t height = std::min(product(rows_), divide_up(source_run, footprint()));
    const std::int64_t width =
        std::max(divide_up(target_run, target_item_), tile_size / (height * footprint()));
    std::int64_t widest = Stage::capacity / (std::min(height, transpose_rows()) * staged_item_);
    if (columns_.size() > 1) widest = std::min(widest, table_size);
    plan_.columns = cut(columns_, width, widest, items_per_line(target_item_));

    std::int64_t tall = std::max(height, tile_size / (this->width() * footprint()));
    const bool short_pieces = this->width() * target_item_ < target_run;
    if (rows_continue() && short_pieces && !fits_stage(axes_[rows_.front()].count)) rows_.resize(1);
    if (!rows_continue() || rows_.size() > 1) tall = std::min(tall, std::max(height, table_size));
    plan_.rows = cut(rows_, tall, 2 * tall, items_per_line(source_item_));
  }

  void choose_bands() {
    const std::int64_t row_size = width() * staged_item_;
    const std::int64_t first = rows_.empty() ? 1 : axes_[rows_.front()].step;
    if (rows_continue() && rows_.size() > 1 && fits_stage(first)) plan_.piece_rows = first;
    const std::int64_t pieces = height() / plan_.piece_rows;
    const std::int64_t piece_size = plan_.piece_rows * row_size;
    const std::int64_t granule = divide_up(transpose_rows(), plan_.piece_rows);
    plan_.band_rows =
        plan_.piece_rows * part_length(pieces, std::max(granule, band_size / piece_size),
                                       Stage::capacity / piece_size, granule);

    if (rows_continue() && rows_.size() == 1) {
      plan_.piece_rows = plan_.band_rows;
      for (std::int64_t row = 0; row < height(); row += plan_.band_rows) {
        plan_.piece_offsets.push_back(row * axes_[rows_.front()].target);
      }
    } else {
      const auto apart = std::span(rows_).subspan(plan_.piece_rows > 1 ? 1 : 0);
      plan_.piece_offsets = offsets(apart, &CopyAxis::target);
    }
    const std::int64_t piece_bytes = plan_.piece_rows * width() * target_item_;
    plan_.seam_count = static_cast<std::size_t>(
        std::ranges::find(plan_.piece_offsets, piece_bytes) - plan_.piece_offsets.begin());
  }

  /// The offset of each position that some axes have within a tile.
  [[nodiscard]] std::vector<std::int64_t> offsets(std::span<const std::size_t> side,
                                                  std::int64_t CopyAxis::* stride) const {
    std::vector<std::int64_t> result{0};
    for (const std::size_t axis : side) {
      const std::size_t inner = result.size();
      result.resize(inner * static_cast<std::size_t>(axes_[axis].step));
      for (std::size_t i = inner; i < result.size(); ++i) {
        result[i] = result[i - inner] + axes_[axis].*stride;
      }
    }
    return result;
  }

  /// A tall tile is fetched in slabs of rows, shortly before it needs them.
  void list_source_lines() {
    const bool gaps = plan_.row_stride > footprint();
    std::vector<std::int64_t> starts = offsets(columns_, &CopyAxis::source);
    std::ranges::sort(starts);
    std::int64_t slab = divide_up(slab_run, footprint());
    if (height() < 2 * slab) slab = height();
    if (gaps) slab = 1;
    for (std::int64_t row = 0; row < height(); row += slab) {
      const std::int64_t rows = std::min(slab, height() - row);
      append_lines(plan_.source_lines, starts, row * plan_.row_stride,
                   ((rows - 1) * plan_.row_stride) + source_item_, gaps || row + rows == height());
      if (row == 0) plan_.lead = std::max<std::size_t>(least_lead, 2 * plan_.source_lines.size());
    }
  }

  [[nodiscard]] std::int64_t height() const { return product(rows_, &CopyAxis::step); }
  [[nodiscard]] std::int64_t width() const { return product(columns_, &CopyAxis::step); }

  /// The bytes of cache that one item of the source takes, with the gap after it.
  [[nodiscard]] std::int64_t footprint() const {
    if (rows_.empty()) return source_item_;
    return std::clamp(axes_[rows_.front()].source, source_item_, source_item_ + line_size);
  }

  /// Enough rows to use whole lines of the source, and the widest vectors.
  [[nodiscard]] std::int64_t transpose_rows() const { return divide_up(line_size, source_item_); }

  [[nodiscard]] bool fits_stage(std::int64_t rows) const {
    return rows * width() * staged_item_ <= Stage::capacity;
  }

  /// Whether each row of a tile starts in the target where the one before it ends.
  [[nodiscard]] bool rows_continue() const {
    return !rows_.empty() && axes_[rows_.front()].target == width() * target_item_;
  }

  CopyJob& job_;
  std::span<CopyAxis> axes_;
  std::uint64_t taken_ = 0;  ///< A bit for each axis.
  AxisList rows_;
  AxisList columns_;
  /// The bytes of an item on each side, and the larger of them.
  std::int64_t source_item_;
  std::int64_t target_item_;
  std::int64_t staged_item_;
  TilePlan plan_;
};

}  // namespace

TilePlan plan_tiles(CopyJob& job) { return Planner(job).plan(); }

}  // namespace tenon::cpu
