// The loops over a product's blocks.
#include "matmul/multiplier.hpp"

#include <algorithm>
#include <cstdlib>

#include "engine/epilogue.hpp"
#include "matmul/conversion.hpp"
#include "matmul/sizes.hpp"

namespace tenon::cpu {
namespace {

/// A packed block of the left one stays there too if it is used once, and else in the third level.
constexpr std::int64_t least_left_block_size = 64 << 10;
constexpr std::int64_t most_left_block_size = 2 << 20;
constexpr std::int64_t sums_block_size = 1 << 20;
/// The longest run that is read over and over, from the first-level cache.
constexpr std::int64_t longest_run = 16 << 10;
/// Kept panels need no packing to pay for, so the roles change: a few stay in the first level, and
/// meet a left block and its sums in the second.
constexpr std::int64_t kept_panels_size = 24 << 10;
constexpr std::int64_t kept_left_block_size = 200 << 10;
constexpr std::int64_t kept_sums_block_size = 528 << 10;
constexpr std::int64_t kept_block_columns = 1024;

/// The size of the fewest equal blocks, of whole units, that cover `count` and are within `limit`.
std::int64_t block_size(std::int64_t count, std::int64_t limit, std::int64_t unit) {
  if (count <= limit) return std::max<std::int64_t>(count, 1);
  const std::int64_t blocks = divide_up(count, std::max(limit / unit * unit, unit));
  return round_up(divide_up(count, blocks), unit);
}

/// One of `parts` nearly equal ranges of whole units.
Multiplier::Range share(std::int64_t count, std::int64_t unit, std::int64_t parts,
                        std::int64_t index) {
  const std::int64_t units = divide_up(count, unit);
  const auto start = [&](std::int64_t i) {
    return std::min(count, ((units / parts * i) + (units % parts * i / parts)) * unit);
  };
  return {start(index), start(index + 1)};
}

}  // namespace

Multiplier::Multiplier(Target target, const Product& product)
    : target_(target),
      working_(working_dtype(product.dtype)),
      updates_(updates_for(target, working_)),
      strategy_(choose_strategy(product, updates_)),
      product_(strategy_.transposed ? transposed(product) : product),
      alpha_(coefficient(product.alpha, product.dtype)),
      beta_(coefficient(product.beta, product.dtype)) {
  choose_blocks();
  if (strategy_.is_direct()) return;
  left_start_ = packed_size(strategy_.right, update_columns_);
  sums_start_ =
      left_start_ + packed_size(strategy_.left, product_.paired ? update_columns_ : block_rows_);
  const std::int64_t sums_size = block_rows_ * padded(block_columns_ * bytes_of(working_));
  workspace_size_ = sums_start_ + (strategy_.buffers_result ? round_up(sums_size, line_size) : 0);
}

void Multiplier::choose_blocks() {
  const Product& p = product_;
  const std::int64_t size = bytes_of(working_);
  const std::int64_t step = std::abs(p.right.depth_stride);
  // The right side comes from memory, once. Prefetchers follow only a few of its rows at a time.
  const bool streams =
      !strategy_.inner && strategy_.right == Packing::none && step * p.depth > small_factor;
  std::int64_t depth = size == 4 ? 384 : 256;
  if (strategy_.inner) depth = longest_run / size;
  // A single row reads each panel once, best from its start to its end.
  if (strategy_.right == Packing::kept && p.rows == 1) depth = longest_run / size;
  if (streams) depth = std::clamp<std::int64_t>(longest_run / step, 8, depth);
  block_depth_ = block_size(p.depth, depth, 8);
  if (goes_by_panels()) return choose_blocks_of_kept();

  const std::int64_t bytes_in_line = block_depth_ * size;
  const std::int64_t right_size = p.paired ? least_left_block_size : right_block_size;
  update_columns_ =
      block_size(p.columns, right_size / std::max(bytes_in_line, right_size * size / longest_run),
                 column_unit());
  const bool rereads_sums = strategy_.buffers_result || p.epilogue != nullptr;
  block_columns_ = p.columns;
  if (streams || p.paired || strategy_.inner) {
    block_columns_ = update_columns_;
  } else if (rereads_sums) {
    // Short blocks cost kept panels no packing, and whole rows suit an epilogue.
    block_columns_ =
        std::min(p.columns, (strategy_.right == Packing::kept ? 12 : 4) * update_columns_);
  }

  std::int64_t rows = p.rows;
  if (rereads_sums) rows = sums_block_size / (block_columns_ * size);
  if (strategy_.left != Packing::none) {
    // Each block of rows packs the right side anew, so it should be the larger.
    const std::int64_t wanted = 4 * std::min(block_columns_, most_left_block_size) * bytes_in_line;
    rows = std::min(
        rows, std::clamp(wanted, least_left_block_size, most_left_block_size) / bytes_in_line);
  }
  block_rows_ = block_size(p.rows, rows, row_unit());
}

void Multiplier::choose_blocks_of_kept() {
  const Product& p = product_;
  const std::int64_t size = bytes_of(working_);
  const std::int64_t bytes_in_line = block_depth_ * size;
  // Several panels are one run of memory only at their whole depth.
  const std::int64_t panels =
      block_depth_ < p.depth ? 1 : kept_panels_size / bytes_in_line / column_unit();
  block_columns_ = block_size(p.columns, kept_block_columns, column_unit());
  update_columns_ = std::min(std::max<std::int64_t>(panels, 1) * column_unit(), block_columns_);
  if (p.rows <= most_thin_rows && reads_kept() && updates_.widens) update_columns_ = block_columns_;
  block_rows_ = block_size(p.rows,
                           std::min(kept_left_block_size / bytes_in_line,
                                    kept_sums_block_size / (block_columns_ * size)),
                           row_unit());
}

Multiplier::Part Multiplier::whole() const {
  return {{0, product_.rows}, {0, product_.columns}, {0, product_.depth}};
}

Multiplier::Grid Multiplier::grid(std::int64_t count) const {
  // Many rows come from memory, and the kept panels that they meet from a cache.
  const bool streams_left = strategy_.right == Packing::kept && !goes_by_panels();
  // A part's time, for each step in depth, in the time that one term takes.
  const auto time = [&](Grid grid) {
    const auto rows =
        static_cast<double>(round_up(divide_up(product_.rows, grid.rows), updates_.tile_rows));
    const auto columns = static_cast<double>(
        round_up(divide_up(product_.columns, grid.columns), updates_.tile_columns));
    const bool is_left_cheap = strategy_.left == Packing::none && !streams_left;
    return (rows * columns) + (rows * (is_left_cheap ? 4 : 20)) +
           (columns * (strategy_.right == Packing::none || streams_left ? 4 : 12));
  };
  Grid best{count, 1};
  for (std::int64_t columns = 2; columns <= count; ++columns) {
    const Grid other{count / columns, columns};
    if (count % columns == 0 && time(other) < time(best)) best = other;
  }
  return best;
}

Multiplier::Part Multiplier::cell(Grid grid, std::int64_t index) const {
  return {share(product_.rows, row_unit(), grid.rows, index % grid.rows),
          share(product_.columns, updates_.tile_columns, grid.columns, index / grid.rows),
          {0, product_.depth}};
}

Update Multiplier::update_in_place(const Offsets& offsets, const Part& part) const {
  const Product& p = product_;
  const auto& [rows, columns, depth] = part;
  const bool has_addend = p.addend.data != nullptr && depth.begin == 0;
  return {.rows = rows.size(),
          .columns = columns.size(),
          .depth = depth.size(),
          .left = in_place(p.left, offsets.left, (p.paired ? columns : rows).begin, depth.begin),
          .right = in_place(p.right, offsets.right, columns.begin, depth.begin),
          .result = from_corner(p.result, rows.begin, columns.begin).data + offsets.result,
          .result_stride = p.result.row_stride,
          .addend = has_addend
                        ? from_corner(p.addend, rows.begin, columns.begin).data + offsets.addend
                        : nullptr,
          .addend_stride = p.addend.row_stride,
          .alpha = alpha_.data(),
          .beta = beta_.data(),
          .conjugate_left = p.left.conjugate,
          .conjugate_right = p.right.conjugate,
          .paired = p.paired,
          .upcoming = {},
          .narrow_right = strategy_.widens ? std::optional(p.right.dtype) : std::nullopt};
}

void Multiplier::run(const Offsets& offsets, const Part& part, std::byte* workspace,
                     const BatchAxis& batch) const {
  const auto& [rows, columns, depth] = part;
  if (rows.size() == 0 || columns.size() == 0) return;
  const auto oriented = [&](const Offsets& o) {
    return strategy_.transposed ? Offsets{o.right, o.left, o.result, o.addend} : o;
  };
  const Offsets stride = oriented(batch.stride);
  Offsets at = oriented(offsets);
  if (strategy_.is_direct() && columns.size() <= update_columns_ && depth.size() <= block_depth_ &&
      product_.epilogue == nullptr) {
    run_in_place(at, part, {batch.count, stride});
    return;
  }
  const std::int64_t height = block_size(rows.size(), block_rows_, row_unit());
  const std::int64_t width = block_size(columns.size(), block_columns_, column_unit());
  for (std::int64_t rest = batch.count; rest > 0; --rest, at = at + stride) {
    std::span<const std::byte> upcoming;
    if (rest > 1) upcoming = right_memory(at.right + stride.right, columns, depth);
    for (std::int64_t column = columns.begin; column < columns.end; column += width) {
      for (std::int64_t row = rows.begin; row < rows.end; row += height) {
        if (goes_by_panels()) {
          const std::int64_t next = row + height < rows.end ? column : column + width;
          upcoming =
              right_memory(0, {next < columns.end ? next : columns.begin, columns.end}, depth);
        }
        run_block(at, {rows.from(row, height), columns.from(column, width), depth}, workspace,
                  upcoming);
      }
    }
  }
}

/// Each product is one update. The smallest take only a few nanoseconds, so little else happens.
void Multiplier::run_in_place(const Offsets& offsets, const Part& part,
                              const BatchAxis& batch) const {
  const auto compute = strategy_.inner ? updates_.inner : updates_.outer;
  Update update = update_in_place(offsets, part);
  const std::size_t right_size =
      batch.count > 1 ? right_memory(offsets.right, part.columns, part.depth).size() : 0;
  for (std::int64_t rest = batch.count; rest > 1; --rest) {
    update.upcoming = {update.right.data + batch.stride.right, right_size};
    compute(update);
    update.left.data += batch.stride.left;
    update.right.data += batch.stride.right;
    update.result += batch.stride.result;
    if (update.addend != nullptr) update.addend += batch.stride.addend;
  }
  compute(update);
}

/// What the pass over some of a block's depth fetches for the one after it.
std::span<const std::byte> Multiplier::memory_after(const Offsets& offsets, const Part& part,
                                                    const Range& terms,
                                                    std::span<const std::byte> upcoming) const {
  if (const auto left = next_left_memory(offsets.left, part.rows, terms); !left.empty())
    return left;
  if (terms.end >= part.depth.end) return upcoming;
  return right_memory(offsets.right, part.columns, part.depth.from(terms.end, block_depth_));
}

void Multiplier::run_block(const Offsets& offsets, const Part& part, std::byte* workspace,
                           std::span<const std::byte> upcoming) const {
  const Product& p = product_;
  const std::int64_t size = bytes_of(working_);
  const auto& [rows, columns, depth] = part;
  Update update = update_in_place(offsets, part);

  const Block<std::byte> result{update.result, p.result.row_stride, p.result.column_stride};
  const Block<std::byte> sums =
      strategy_.buffers_result
          ? Block<std::byte>{workspace + sums_start_, padded(columns.size() * size), size}
          : result;
  const Block<const std::byte> sums_so_far{sums.data, sums.row_stride, size};
  Block<const std::byte> addend{update.addend, p.addend.row_stride, p.addend.column_stride};
  if (addend.data != nullptr && strategy_.copies_addend) {
    Conversion{target_, working_, p.addend_dtype, p.dtype}(sums, addend, rows.size(),
                                                           columns.size());
    addend = sums_so_far;
  }
  update.result_stride = sums.row_stride;

  const std::int64_t width = block_size(columns.size(), update_columns_, column_unit());
  // The first update brings the left rows into the cache, and one panel gives many too little time.
  const std::int64_t first_width =
      goes_by_panels() && reads_kept() ? width * (1 + (rows.size() / 48)) : width;
  // Without any depth there is still one pass, which stores the addend or zeros.
  for (std::int64_t k = depth.begin; k == depth.begin || k < depth.end; k += block_depth_) {
    const Range terms = depth.from(k, block_depth_);
    update.depth = terms.size();
    update.left = fetch(p.left, offsets.left, strategy_.left, p.paired ? columns : rows, terms,
                        workspace + left_start_);
    update.addend_stride = addend.row_stride;
    const std::span<const std::byte> next_pass = memory_after(offsets, part, terms, upcoming);
    for (std::int64_t column = 0; column < columns.size(); column += update.columns) {
      const Range lines = columns.from(columns.begin + column, column == 0 ? first_width : width);
      update.upcoming = goes_by_panels() && lines.end < columns.end
                            ? right_memory(0, {lines.end, columns.end}, terms)
                            : next_pass;
      update.repeats_left = goes_by_panels() && column > 0;
      update.columns = lines.size();
      update.right = fetch(p.right, offsets.right, strategy_.right, lines, terms, workspace);
      update.result = sums.data + (column * size);
      update.addend = addend.data != nullptr ? addend.data + (column * size) : nullptr;
      (strategy_.inner ? updates_.inner : updates_.outer)(update);
    }
    addend = sums_so_far;
    update.beta = one(working_);
  }

  if (strategy_.buffers_result) {
    Conversion{target_, p.result_dtype, working_, working_}(result, sums_so_far, rows.size(),
                                                            columns.size());
  }
  if (p.epilogue != nullptr) {
    p.epilogue->apply(result.data,
                      {{rows.size(), result.row_stride}, {columns.size(), result.column_stride}});
  }
}

}  // namespace tenon::cpu
