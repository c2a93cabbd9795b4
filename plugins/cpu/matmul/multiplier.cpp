// The loops over a product's blocks, and the packing of each.
#include "matmul/multiplier.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <tenon/cast.hpp>
#include <utility>

#include "copy/axes.hpp"
#include "matmul/conversion.hpp"

namespace tenon::cpu {
namespace {

// The blocks that share a second-level cache of 512 KiB, and the sums that wait beyond it.
constexpr std::int64_t right_block_size = 256 << 10;
constexpr std::int64_t left_block_size = 64 << 10;
constexpr std::int64_t sums_block_size = 512 << 10;
/// The longest run that is read over and over, from the first-level cache.
constexpr std::int64_t longest_run = 16 << 10;
constexpr std::int64_t cache_line = 64;

std::int64_t round_up(std::int64_t value, std::int64_t unit) {
  return divide_up(value, unit) * unit;
}

/// An odd number of cache lines, so that rows this far apart do not evict each other.
std::int64_t padded(std::int64_t bytes) {
  return bytes <= cache_line ? bytes : round_up(bytes, cache_line) | cache_line;
}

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

/// A number in the working dtype. For an integer product it is a whole one.
std::array<std::byte, 16> coefficient(const Scalar& number, DType dtype) {
  const TenonValue& value = number.raw();
  std::complex<double> real = value.as.real;
  auto whole = static_cast<std::uint64_t>(value.as.integer);
  if (value.kind == TENON_KIND_UNSIGNED) {
    real = static_cast<double>(whole);
  } else if (value.kind == TENON_KIND_REAL || value.kind == TENON_KIND_COMPLEX) {
    if (value.kind == TENON_KIND_COMPLEX) real.imag(value.as.parts[1]);
    whole = static_cast<std::uint64_t>(cast<std::int64_t>(real));
  } else {
    real = static_cast<double>(value.as.integer);
  }
  if (dtype == DType::bool_) real = real != 0.0 ? 1 : 0;

  std::array<std::byte, 16> bytes{};
  const auto store = [&](auto element) { std::memcpy(bytes.data(), &element, sizeof(element)); };
  switch (real_dtype(working_dtype(dtype))) {
    case DType::uint32: store(static_cast<std::uint32_t>(whole)); break;
    case DType::uint64: store(whole); break;
    case DType::float32: store(std::complex<float>(real)); break;
    default: store(real);
  }
  return bytes;
}

}  // namespace

Multiplier::Multiplier(Target target, const Product& product)
    : target_(target),
      working_(working_dtype(product.dtype)),
      updates_(updates_for(target, working_)),
      strategy_(choose_strategy(product, updates_)),
      product_(strategy_.transposed ? transposed(product) : product),
      alpha_(coefficient(product.alpha, product.dtype)),
      beta_(coefficient(product.beta, product.dtype)),
      one_(coefficient(1, product.dtype)) {
  choose_blocks();
  left_start_ = packed_size(strategy_.right, block_columns_);
  sums_start_ =
      left_start_ + packed_size(strategy_.left, product_.paired ? block_columns_ : packed_rows_);
  const std::int64_t sums_size = block_rows_ * padded(block_columns_ * bytes_of(working_));
  workspace_size_ = sums_start_ + (strategy_.buffers_result ? round_up(sums_size, cache_line) : 0);
}

void Multiplier::choose_blocks() {
  const Product& p = product_;
  const std::int64_t size = bytes_of(working_);
  std::int64_t depth = size == 4 ? 384 : 256;
  if (strategy_.inner) {
    depth = longest_run / size;
  } else if (const std::int64_t step = std::abs(p.right.depth_stride);
             strategy_.right == Packing::none && step * p.depth > small_factor) {
    // The right side comes from memory, once. Prefetchers follow only a few of its rows at a time.
    depth = std::clamp<std::int64_t>(longest_run / step, 8, depth);
  }
  block_depth_ = block_size(p.depth, depth, 8);

  const std::int64_t line_size = block_depth_ * size;
  const std::int64_t right_size = p.paired ? left_block_size : right_block_size;
  block_columns_ = block_size(p.columns, std::min(right_size / line_size, longest_run / size),
                              strategy_.inner ? 1 : updates_.tile_columns);
  block_rows_ =
      strategy_.buffers_result
          ? block_size(p.rows, sums_block_size / (block_columns_ * size), updates_.tile_rows)
          : p.rows;
  packed_rows_ = strategy_.left == Packing::none
                     ? block_rows_
                     : block_size(block_rows_, left_block_size / line_size,
                                  strategy_.inner ? 4 : updates_.tile_rows);
}

std::int64_t Multiplier::packed_size(Packing packing, std::int64_t lines) const {
  const std::int64_t size = bytes_of(working_);
  switch (packing) {
    case Packing::along_depth: return round_up(lines * padded(block_depth_ * size), cache_line);
    case Packing::across: return round_up(block_depth_ * padded(lines * size), cache_line);
    case Packing::panels:
      return round_up(block_depth_ * round_up(lines, updates_.tile_columns) * size, cache_line);
    default: return 0;
  }
}

Multiplier::Part Multiplier::whole() const {
  return {{0, product_.rows}, {0, product_.columns}, {0, product_.depth}};
}

Multiplier::Grid Multiplier::grid(std::int64_t count) const {
  // A part's time, for each step in depth, in the time that one term takes.
  const auto time = [&](Grid grid) {
    const auto rows =
        static_cast<double>(round_up(divide_up(product_.rows, grid.rows), updates_.tile_rows));
    const auto columns = static_cast<double>(
        round_up(divide_up(product_.columns, grid.columns), updates_.tile_columns));
    const double left_passes = std::ceil(columns / static_cast<double>(block_columns_));
    return (rows * columns) + (rows * left_passes * (strategy_.left == Packing::none ? 2 : 10)) +
           (columns * (strategy_.right == Packing::none ? 2 : 10));
  };
  Grid best{count, 1};
  for (std::int64_t columns = 2; columns <= count; ++columns) {
    const Grid other{count / columns, columns};
    if (count % columns == 0 && time(other) < time(best)) best = other;
  }
  return best;
}

Multiplier::Part Multiplier::cell(Grid grid, std::int64_t index) const {
  return {
      share(product_.rows, strategy_.inner ? 4 : updates_.tile_rows, grid.rows, index % grid.rows),
      share(product_.columns, updates_.tile_columns, grid.columns, index / grid.rows),
      {0, product_.depth}};
}

Lines Multiplier::fetch(const Factor& factor, std::int64_t offset, Packing packing, Range lines,
                        Range depth, std::byte* buffer) const {
  const std::int64_t size = bytes_of(working_);
  const std::int64_t width = updates_.tile_columns;
  const Lines source{factor.data + offset + (lines.begin * factor.line_stride) +
                         (depth.begin * factor.depth_stride),
                     factor.line_stride, factor.depth_stride, width * size};
  if (packing == Packing::none) return source;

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

void Multiplier::run(Offsets offsets, const Part& part, std::byte* workspace) const {
  if (strategy_.transposed) std::swap(offsets.left, offsets.right);
  const std::int64_t width =
      block_size(part.columns.size(), block_columns_, strategy_.inner ? 1 : updates_.tile_columns);
  for (std::int64_t column = part.columns.begin; column < part.columns.end; column += width) {
    for (std::int64_t row = part.rows.begin; row < part.rows.end; row += block_rows_) {
      run_block(offsets,
                {{row, std::min(row + block_rows_, part.rows.end)},
                 {column, std::min(column + width, part.columns.end)},
                 part.depth},
                workspace);
    }
  }
}

void Multiplier::run_block(const Offsets& offsets, const Part& part, std::byte* workspace) const {
  const Product& p = product_;
  const std::int64_t size = bytes_of(working_);
  const auto& [rows, columns, depth] = part;

  Block<std::byte> result = from_corner(p.result, rows.begin, columns.begin);
  result.data += offsets.result;
  const Block<std::byte> sums =
      strategy_.buffers_result
          ? Block<std::byte>{workspace + sums_start_, padded(columns.size() * size), size}
          : result;
  const Block<const std::byte> sums_so_far{sums.data, sums.row_stride, size};

  Block<const std::byte> addend{};
  if (p.addend.data != nullptr && depth.begin == 0) {
    addend = from_corner(p.addend, rows.begin, columns.begin);
    addend.data += offsets.addend;
    if (strategy_.copies_addend) {
      Conversion{target_, working_, p.addend_dtype, p.dtype}(sums, addend, rows.size(),
                                                             columns.size());
      addend = sums_so_far;
    }
  }

  // Without any depth there is still one pass, which stores the addend or zeros.
  for (std::int64_t k = depth.begin; k == depth.begin || k < depth.end; k += block_depth_) {
    const Range terms{k, std::min(k + block_depth_, depth.end)};
    const Lines right = fetch(p.right, offsets.right, strategy_.right, columns, terms, workspace);
    for (std::int64_t row = 0; row < rows.size(); row += packed_rows_) {
      const Range lines{rows.begin + row, std::min(rows.begin + row + packed_rows_, rows.end)};
      const Update update{.rows = lines.size(),
                          .columns = columns.size(),
                          .depth = terms.size(),
                          .left = fetch(p.left, offsets.left, strategy_.left,
                                        p.paired ? columns : lines, terms, workspace + left_start_),
                          .right = right,
                          .result = sums.data + (row * sums.row_stride),
                          .result_stride = sums.row_stride,
                          .addend = addend.data + (row * addend.row_stride),
                          .addend_stride = addend.row_stride,
                          .alpha = alpha_.data(),
                          .beta = k == depth.begin ? beta_.data() : one_.data(),
                          .conjugate_left = p.left.conjugate,
                          .conjugate_right = p.right.conjugate,
                          .paired = p.paired};
      (strategy_.inner ? updates_.inner : updates_.outer)(update);
    }
    addend = sums_so_far;
  }

  if (strategy_.buffers_result) {
    Conversion{target_, p.result_dtype, working_, working_}(result, sums_so_far, rows.size(),
                                                            columns.size());
  }
}

}  // namespace tenon::cpu
