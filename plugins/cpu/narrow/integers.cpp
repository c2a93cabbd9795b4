// The kernel of integer_matmul.
#include <array>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/views.hpp>

#include "kernels/kernels.hpp"
#include "narrow/cover.hpp"
#include "narrow/kernels.hpp"

namespace tenon::cpu {
namespace {

/// What makes the bytes of a dtype count from 128, as the tile's weights do.
std::uint8_t flip_of(const Tensor& x) { return x.dtype() == DType::int8 ? 0x80 : 0; }

/// The zero point of one column, or the only one, as a distance from the middle of `x`'s range.
std::uint32_t centred_zero(const Tensor& x, const Tensor& zero, std::int64_t column) {
  int value = 0;
  if (zero.defined()) {
    const std::int64_t at = zero.size() == 1 ? 0 : column * zero.raw()->strides[0];
    value = zero.dtype() == DType::int8 ? address_of<std::int8_t>(zero)[at]
                                        : address_of<std::uint8_t>(zero)[at];
  }
  return static_cast<std::uint32_t>(value + flip_of(x) - 128);
}

/// The weight's columns in panels of plain bytes, with zeros past its edges.
void fill_columns(std::byte* target, const TenonTensor& weight, std::uint8_t flip,
                  std::int64_t panel, std::int64_t first, std::int64_t count) {
  const std::int64_t columns =
      std::min<std::int64_t>(panel_rows, weight.shape[1] - (panel * panel_rows));
  const std::int64_t depth = std::min(count * stretch, weight.shape[0] - (first * stretch));
  const std::int64_t step = weight.strides[1];
  if (columns < panel_rows || depth < count * stretch)
    std::fill_n(target, count * stretch * panel_rows, std::byte{0x80});
  for (std::int64_t k = 0; k < depth; ++k) {
    const auto* const source = static_cast<const std::byte*>(weight.data) +
                               (((first * stretch) + k) * weight.strides[0]) +
                               (panel * panel_rows * step);
    std::byte* const own = target + (k / 4 * 4 * panel_rows) + (k % 4);
    for (std::int64_t i = 0; i < columns; ++i) own[4 * i] = source[i * step] ^ std::byte{flip};
  }
}

/// Sums of products of bytes with a weight's, where all count from the middle of their range.
class CentredProducts {
 public:
  CentredProducts(const WholeCall& call, const Tensor& matrix)
      : call_(call),
        loops_(exact_loops(call.target)),
        depth_(matrix.size(0)),
        weight_(plain_bytes, matrix.size(1), depth_) {
    weight_.make(
        call, matrix, -1,
        [matrix](std::byte* target, std::int64_t panel, std::int64_t first, std::int64_t count) {
          fill_columns(target, *matrix.raw(), flip_of(matrix), panel, first, count);
        });
  }

  /// `code_at(row, k)` gives the left side. The sum of each row goes to `totals` before any
  /// `store`.
  void multiply(std::int64_t rows, const auto& code_at, std::uint32_t* totals,
                const auto& store) const {
    const RoundedRows left(call_, rows, weight_.stretches, loops_.tile_rows,
                           [&](RoundedStretch* target, std::int64_t step, std::int64_t row) {
                             totals[row] = 0;
                             for (std::int64_t k = 0; k < depth_; k += stretch, target += step) {
                               std::array<std::int8_t, stretch> codes{};
                               const std::int64_t count =
                                   std::min<std::int64_t>(stretch, depth_ - k);
#pragma omp simd
                               for (std::int64_t i = 0; i < count; ++i)
                                 codes[i] = code_at(row, k + i);
                               std::ranges::copy(codes, target->codes);
                               totals[row] += static_cast<std::uint32_t>(loops_.prepare(*target));
                             }
                           });
    const auto add = [&](auto& own, const PanelCell<std::int32_t>& cell, const std::byte* blocks,
                         std::int64_t first, std::int64_t count) {
      loops_.unpack(own.unpacked, blocks, count);
      left.for_each_tile(cell, first, [&](std::int32_t* sums, const RoundedStretch* tile) {
        loops_.tile(sums, tile, own.unpacked, count);
      });
    };
    cover_panels<std::int32_t>(call_, weight_, rows, chunk_stretches, add, store);
  }

  /// They are the products of a row of ones.
  [[nodiscard]] const std::uint32_t* column_sums(const Tensor& matrix) const {
    const auto fill = [&](std::uint32_t* target) {
      std::uint32_t unused = 0;
      multiply(
          1, [](std::int64_t, std::int64_t) { return std::int8_t{1}; }, &unused,
          [&](const PanelCell<std::int32_t>& cell) {
            std::copy_n(cell.sums, cell.columns, target + cell.column);
          });
    };
    const auto columns = static_cast<std::size_t>(weight_.columns);
    if (const auto* kept =
            call_.derived<std::uint32_t>(matrix, "cpu.column_sums", {}, columns, fill))
      return kept;
    auto* const own = call_.scratch<std::uint32_t>(columns);
    fill(own);
    return own;
  }

 private:
  const WholeCall& call_;
  ExactLoops loops_;
  std::int64_t depth_;
  PanelSource weight_;
};

/// The sum of (x - a)(w - b) is that of xw, less b times that of x - a, less a times that of w.
bool integer_matmul_kernel(const WholeCall& call) {
  const Tensor output = call.output();
  if (!output.is_contiguous()) return false;
  const Tensor x = contiguous(call.input(0));
  const Tensor matrix = call.input(1);
  const Tensor weight_zero = call.input(3);
  const std::int64_t depth = x.size(-1);
  const std::int64_t columns = matrix.size(1);
  const std::int64_t rows = output.size() / columns;
  const std::uint32_t x_zero = centred_zero(x, call.input(2), 0);

  const CentredProducts products(call, matrix);
  const std::uint32_t* const column_sums = products.column_sums(matrix);
  auto* const row_sums = call.scratch<std::uint32_t>(static_cast<std::size_t>(rows));
  const auto code_at = [codes = address_of<const std::uint8_t>(x), depth, flip = flip_of(x) ^ 0x80](
                           std::int64_t row, std::int64_t k) {
    return static_cast<std::int8_t>(codes[(row * depth) + k] ^ flip);
  };
  products.multiply(rows, code_at, row_sums, [&](const PanelCell<std::int32_t>& cell) {
    const std::int32_t* sums = cell.sums;
    std::array<std::uint32_t, panel_rows> zeros{};
    std::array<std::uint32_t, panel_rows> shifts{};
    for (std::int64_t i = 0; i < cell.columns; ++i) {
      zeros[i] = centred_zero(matrix, weight_zero, cell.column + i);
      shifts[i] = x_zero * column_sums[cell.column + i];
    }
    for (std::int64_t row = cell.row; row < cell.row + cell.rows; ++row, sums += panel_rows) {
      std::uint32_t* const target =
          address_of<std::uint32_t>(output) + (row * columns) + cell.column;
      const std::uint32_t total = row_sums[row] - (static_cast<std::uint32_t>(depth) * x_zero);
#pragma omp simd
      for (std::int64_t i = 0; i < cell.columns; ++i)
        target[i] = static_cast<std::uint32_t>(sums[i]) - shifts[i] - (zeros[i] * total);
    }
  });
  return true;
}

}  // namespace

void register_integer_matmul(TenonRegistry* registry, Target target) {
  if (exact_loops(target).tile == nullptr) return;
  register_kernel(registry, "integer_matmul", target, whole_call<integer_matmul_kernel>,
                  {.dtypes = DType::int8 | DType::uint8});
}

}  // namespace tenon::cpu
