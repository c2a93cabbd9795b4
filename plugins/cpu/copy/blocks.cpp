// Moves cache-sized matrices of elements between layouts. It knows their size, not their dtype.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "copy/moves.hpp"

#define HWY_TARGET_INCLUDE "copy/blocks.cpp"
#include "vector/each_target.hpp"

#if HWY_TARGET != HWY_SCALAR
#include "copy/transposes.hpp"
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Stands in for a table of offsets that are evenly spaced.
struct Multiples {
  std::int64_t stride;

  std::int64_t operator[](std::int64_t index) const { return index * stride; }
};

constexpr std::size_t widest_piece = 16;

/// Copies items in pieces of `width` bytes, of which the last overlaps. Below the widest, two
/// pieces must cover an item.
template <std::size_t width>
void copy_items_by(std::byte* target, auto target_offsets, const std::byte* source,
                   auto source_offsets, std::int64_t count, std::size_t bytes) {
  const std::size_t last = bytes - width;
  for (std::int64_t item = 0; item < count; ++item) {
    std::byte* const to = target + target_offsets[item];
    const std::byte* const from = source + source_offsets[item];
    std::memcpy(to, from, width);
    if constexpr (width == widest_piece) {
      for (std::size_t i = width; i < last; i += width) std::memcpy(to + i, from + i, width);
    }
    std::memcpy(to + last, from + last, width);
  }
}

/// A call to memcpy for each item would cost more than a short item does.
template <std::size_t width = widest_piece>
void copy_items(std::byte* target, auto target_offsets, const std::byte* source,
                auto source_offsets, std::int64_t count, std::size_t bytes) {
  if constexpr (width > 1) {
    if (bytes < width) {
      copy_items<width / 2>(target, target_offsets, source, source_offsets, count, bytes);
      return;
    }
  }
  if (bytes < 512) {
    copy_items_by<width>(target, target_offsets, source, source_offsets, count, bytes);
    return;
  }
  for (std::int64_t item = 0; item < count; ++item) {
    std::memcpy(target + target_offsets[item], source + source_offsets[item], bytes);
  }
}

/// Fills a contiguous row from every `step`th element. With a constant step, compilers vectorise
/// the inner loop.
template <std::int64_t size, std::int64_t step>
void copy_row(std::byte* HWY_RESTRICT target, const std::byte* HWY_RESTRICT source,
              std::int64_t count) {
  using Element = std::conditional_t<size <= 8, hwy::UnsignedFromSize<std::min<int>(size, 8)>,
                                     std::array<std::uint64_t, 2>>;
  for (std::int64_t i = 0; i < count; ++i) {
    Element element;
    std::memcpy(&element, source + (i * step * size), size);
    std::memcpy(target + (i * size), &element, size);
  }
}

template <std::int64_t size, std::int64_t step>
bool copy_rows_of_step(Block<std::byte> target, Block<const std::byte> source, std::int64_t rows,
                       std::int64_t columns) {
  if (source.column_stride != step * size || columns < 16) return false;
  for (std::int64_t row = 0; row < rows; ++row) {
    copy_row<size, step>(target.data + (row * target.row_stride),
                         source.data + (row * source.row_stride), columns);
  }
  return true;
}

/// Copies any matrix, one element at a time. Column `c` starts at `source + offsets[c]`.
template <std::int64_t size>
void copy_singly(Block<std::byte> target, const std::byte* source, std::int64_t row_stride,
                 auto offsets, std::int64_t rows, std::int64_t columns) {
  const auto copy = [&](std::int64_t row, std::int64_t column) {
    std::memcpy(target.data + (row * target.row_stride) + (column * target.column_stride),
                source + (row * row_stride) + offsets[column], size);
  };
  if (columns < 8 && rows > columns) {
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t row = 0; row < rows; ++row) copy(row, column);
    }
  } else {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) copy(row, column);
    }
  }
}

/// The same, where the target's rows are contiguous.
template <std::int64_t size, class Offsets>
void gather_elements(std::byte* target, std::int64_t stride, const std::byte* source,
                     std::int64_t row_stride, Offsets offsets, std::int64_t rows,
                     std::int64_t columns) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (size <= 8) {
    const hn::ScalableTag<hwy::UnsignedFromSize<size>> d;
    if (row_stride == size) {
      if constexpr (std::is_same_v<Offsets, Multiples>) {
        const bool packed = offsets.stride == rows * size;
        if (packed && deinterleave(d, target, stride, source, rows, columns)) return;
      }
      if (stride == columns * size && interleave(d, target, source, offsets, rows, columns)) return;
      if (transpose(d, target, stride, source, offsets, rows, columns)) return;
    }
  }
#endif
  copy_singly<size>({target, stride, size}, source, row_stride, offsets, rows, columns);
}

template <std::int64_t size>
void copy_block(Block<std::byte> target, Block<const std::byte> source, std::int64_t rows,
                std::int64_t columns) {
  if (columns == 1 || (rows > 1 && target.row_stride == size)) {
    std::swap(rows, columns);
    std::swap(target.row_stride, target.column_stride);
    std::swap(source.row_stride, source.column_stride);
  }
  if (target.column_stride != size) {
    copy_singly<size>(target, source.data, source.row_stride, Multiples{source.column_stride}, rows,
                      columns);
  } else if (source.column_stride == size) {
    copy_items(target.data, Multiples{target.row_stride}, source.data, Multiples{source.row_stride},
               rows, static_cast<std::size_t>(columns * size));
  } else if (!copy_rows_of_step<size, 0>(target, source, rows, columns) &&
             !copy_rows_of_step<size, -1>(target, source, rows, columns) &&
             !copy_rows_of_step<size, 2>(target, source, rows, columns)) {
    gather_elements<size>(target.data, target.row_stride, source.data, source.row_stride,
                          Multiples{source.column_stride}, rows, columns);
  }
}

template <std::int64_t size>
void gather_sized(std::byte* target, const Gather& source, std::int64_t rows,
                  std::int64_t columns) {
  if (source.column_offsets == nullptr) {
    copy_block<size>({target, columns * size, size},
                     {source.data, source.row_stride, source.column_stride}, rows, columns);
  } else {
    gather_elements<size>(target, columns * size, source.data, source.row_stride,
                          source.column_offsets, rows, columns);
  }
}

void gather_items(std::byte* target, const Gather& source, std::int64_t rows,
                  std::int64_t columns) {
  const Multiples packed{source.item_size};
  const auto bytes = static_cast<std::size_t>(source.item_size);
  if (columns == 1) {
    copy_items(target, packed, source.data, Multiples{source.row_stride}, rows, bytes);
    return;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    std::byte* const to = target + packed[row * columns];
    const std::byte* const from = source.data + (row * source.row_stride);
    if (source.column_offsets == nullptr) {
      copy_items(to, packed, from, Multiples{source.column_stride}, columns, bytes);
    } else {
      copy_items(to, packed, from, source.column_offsets, columns, bytes);
    }
  }
}

void scatter(std::byte* target, const std::int64_t* offsets, const std::byte* source,
             std::int64_t count, std::int64_t bytes) {
  copy_items(target, offsets, source, Multiples{bytes}, count, static_cast<std::size_t>(bytes));
}

BlockFunction find_block(std::size_t size) {
  static constexpr std::array table{copy_block<1>, copy_block<2>, copy_block<4>, copy_block<8>,
                                    copy_block<16>};
  return table[static_cast<std::size_t>(std::countr_zero(size))];
}

GatherFunction find_gather(std::size_t size) {
  static constexpr std::array table{gather_sized<1>, gather_sized<2>, gather_sized<4>,
                                    gather_sized<8>, gather_sized<16>};
  if (size > 16 || !std::has_single_bit(size)) return gather_items;
  return table[static_cast<std::size_t>(std::countr_zero(size))];
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

BlockFunction block_function(Target target, std::size_t element_size) {
  return TENON_FOR_TARGET(target, find_block)(element_size);
}

GatherFunction gather_function(Target target, std::size_t item_size) {
  return TENON_FOR_TARGET(target, find_gather)(item_size);
}

ScatterFunction scatter_function(Target target) { return TENON_FOR_TARGET(target, scatter); }

}  // namespace tenon::cpu
#endif
