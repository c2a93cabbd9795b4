// How a Multiplier brings each block of a factor to an update: where it lies, packed, or kept.
#include <algorithm>

#include "matmul/conversion.hpp"
#include "matmul/multiplier.hpp"
#include "matmul/sizes.hpp"

namespace tenon::cpu {

std::int64_t Multiplier::packed_size(Packing packing, std::int64_t lines) const {
  const std::int64_t size = bytes_of(working_);
  switch (packing) {
    case Packing::along_depth: return round_up(lines * padded(block_depth_ * size), line_size);
    case Packing::across: return round_up(block_depth_ * padded(lines * size), line_size);
    case Packing::kept:
      if (reads_kept()) return 0;
      [[fallthrough]];
    case Packing::panels:
      return round_up(block_depth_ * round_up(lines, updates_.tile_columns) * size, line_size);
    default: return 0;
  }
}

Lines Multiplier::in_place(const Factor& factor, std::int64_t offset, std::int64_t line,
                           std::int64_t depth) const {
  return {factor.data + offset + (line * factor.line_stride) + (depth * factor.depth_stride),
          factor.line_stride, factor.depth_stride, updates_.tile_columns * bytes_of(factor.dtype)};
}

Lines Multiplier::fetch(const Factor& factor, std::int64_t offset, Packing packing,
                        const Range& lines, const Range& depth, std::byte* buffer) const {
  if (packing == Packing::none) return in_place(factor, offset, lines.begin, depth.begin);
  if (packing == Packing::kept) return fetch_kept(lines, depth, buffer);
  const Lines source = in_place(factor, offset, lines.begin, depth.begin);
  const std::int64_t size = bytes_of(working_);
  const std::int64_t width = updates_.tile_columns;
  const Conversion convert{target_, working_, factor.dtype, product_.dtype};
  if (packing == Packing::along_depth) {
    const std::int64_t stride = padded(depth.size() * size);
    convert({buffer, stride, size}, {source.data, source.line_stride, source.depth_stride},
            lines.size(), depth.size());
    return {buffer, stride, size, 0};
  }
  const Block<const std::byte> rows{source.data, source.depth_stride, source.line_stride};
  if (packing == Packing::across) {
    const std::int64_t stride = padded(lines.size() * size);
    convert({buffer, stride, size}, rows, depth.size(), lines.size());
    return {buffer, size, stride, width * size};
  }
  std::int64_t done = 0;
  if (same_bits(factor.dtype, working_) && factor.line_stride == size) {
    updates_.pack(buffer, source, lines.size() / width, depth.size());
    done = lines.size() / width * width;
  }
  for (; done < lines.size(); done += width) {
    convert({buffer + (done * depth.size() * size), width * size, size}, from_corner(rows, 0, done),
            depth.size(), std::min(width, lines.size() - done));
  }
  return {buffer, size, width * size, width * size * depth.size()};
}

Lines Multiplier::kept_lines(const Range& columns, const Range& depth) const {
  const std::int64_t size = bytes_of(product_.right.dtype);
  const std::int64_t step = updates_.tile_columns * size;
  return {product_.kept_panels + (columns.begin * product_.depth * size) + (depth.begin * step),
          size, step, product_.depth * step};
}

Lines Multiplier::fetch_kept(const Range& columns, const Range& depth, std::byte* buffer) const {
  const Lines kept = kept_lines(columns, depth);
  if (reads_kept()) return kept;
  const std::int64_t size = bytes_of(working_);
  const std::int64_t width = updates_.tile_columns;
  const Lines converted{buffer, size, width * size, width * size * depth.size()};
  Conversion{target_, working_, product_.right.dtype, product_.dtype}(
      {buffer, converted.panel_stride, size}, {kept.data, kept.panel_stride, kept.line_stride},
      divide_up(columns.size(), width), depth.size() * width);
  return converted;
}

/// The bytes of a block of the right factor, if they have few gaps and leave room in the cache. Of
/// kept panels, they are those of the first update.
std::span<const std::byte> Multiplier::right_memory(std::int64_t offset, const Range& columns,
                                                    const Range& depth) const {
  if (strategy_.right == Packing::kept) {
    if (!goes_by_panels()) return {};
    const Lines kept = kept_lines(columns, depth);
    const std::int64_t panels = divide_up(std::min(columns.size(), update_columns_), column_unit());
    const std::int64_t steps = std::min(depth.size(), block_depth_);
    return {kept.data, static_cast<std::size_t>(panels * steps * kept.depth_stride)};
  }
  const Factor& right = product_.right;
  if (right.line_stride < 0 || right.depth_stride < 0 || depth.size() == 0) return {};
  const std::int64_t size = bytes_of(right.dtype);
  const std::int64_t extent =
      ((columns.size() - 1) * right.line_stride) + ((depth.size() - 1) * right.depth_stride) + size;
  if (extent > right_block_size / 2 || extent / 2 > columns.size() * depth.size() * size) return {};
  return {in_place(right, offset, columns.begin, depth.begin).data,
          static_cast<std::size_t>(extent)};
}

/// If a large left factor is converted for a small right one: the share of its next block that the
/// pass over some depth should fetch. Else converting would wait for memory.
std::span<const std::byte> Multiplier::next_left_memory(std::int64_t offset, const Range& rows,
                                                        const Range& depth) const {
  const Product& p = product_;
  const std::int64_t size = bytes_of(p.left.dtype);
  const std::int64_t count = std::min(rows.size(), p.rows - rows.end);
  if (strategy_.left != Packing::along_depth || p.paired || p.columns > update_columns_ ||
      p.left.depth_stride != size || p.left.line_stride != p.depth * size ||
      count * p.left.line_stride > right_block_size * 2) {
    return {};
  }
  return {p.left.data + offset + (rows.end * p.left.line_stride) + (count * depth.begin * size),
          static_cast<std::size_t>(count * depth.size() * size)};
}

}  // namespace tenon::cpu
