// Copies cache-sized matrices between any two layouts and dtypes.
#include "matmul/conversion.hpp"

#include <algorithm>

#include "matmul/product.hpp"

namespace tenon::cpu {

void Conversion::operator()(Block<std::byte> result, Block<const std::byte> source,
                            std::int64_t rows, std::int64_t columns) const {
  if (rows == 0 || columns == 0) return;
  if (same_bits(to, from)) {
    block_function(target, size_of(to))(result, source, rows, columns);
    return;
  }
  const bool rounds = (promoted == DType::float16 || promoted == DType::bfloat16) &&
                      promoted != from && promoted != to;
  const CastFunction cast = cast_function(target, rounds ? promoted : to, from);
  constexpr std::int64_t long_row = 16;
  if (!rounds && columns >= long_row && result.column_stride == bytes_of(to) &&
      source.column_stride == bytes_of(from)) {
    for (std::int64_t row = 0; row < rows; ++row) {
      cast(result.data + (row * result.row_stride), source.data + (row * source.row_stride),
           static_cast<std::size_t>(columns));
    }
    return;
  }

  // Casts take consecutive elements, so the matrix passes through two buffers, a tile at a time.
  constexpr std::int64_t buffer_size = 8 << 10;
  alignas(64) std::byte first[buffer_size];
  alignas(64) std::byte second[buffer_size];
  const std::int64_t capacity = buffer_size / std::max(bytes_of(to), bytes_of(from));
  const std::int64_t tile_columns = std::min(columns, capacity / std::min<std::int64_t>(rows, 32));
  const std::int64_t tile_rows = capacity / tile_columns;
  const BlockFunction gather = block_function(target, size_of(from));
  const BlockFunction scatter = block_function(target, size_of(to));
  for (std::int64_t row = 0; row < rows; row += tile_rows) {
    for (std::int64_t column = 0; column < columns; column += tile_columns) {
      const std::int64_t height = std::min(tile_rows, rows - row);
      const std::int64_t width = std::min(tile_columns, columns - column);
      const auto count = static_cast<std::size_t>(height * width);
      gather({first, width * bytes_of(from), bytes_of(from)}, from_corner(source, row, column),
             height, width);
      cast(second, first, count);
      if (rounds) cast_function(target, to, promoted)(first, second, count);
      scatter(from_corner(result, row, column),
              {rounds ? first : second, width * bytes_of(to), bytes_of(to)}, height, width);
    }
  }
}

}  // namespace tenon::cpu
