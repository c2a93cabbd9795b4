// Products that are over sooner than a plan would be.
#include "matmul/unplanned.hpp"

#include <algorithm>

#include "matmul/coefficients.hpp"
#include "matmul/updates.hpp"

namespace tenon::cpu {

bool multiply_unplanned(Target target, const Product& product) {
  constexpr std::int64_t longest_side = 64;
  constexpr std::int64_t most_byte_products = 512 << 10;
  constexpr std::int64_t most_transposed_bytes = 1 << 10;
  const Product& p = product;
  const std::int64_t size = bytes_of(p.dtype);
  const bool has_addend = p.addend.data != nullptr;
  if (std::max({p.rows, p.columns, p.depth}) > longest_side ||
      p.rows * p.columns * p.depth * size * size > most_byte_products || p.paired ||
      p.dtype != working_dtype(p.dtype) || p.left.dtype != p.dtype || p.right.dtype != p.dtype ||
      p.result_dtype != p.dtype || (has_addend && p.addend_dtype != p.dtype)) {
    return false;
  }
  const bool inner = p.columns == 1;
  if (inner ? p.left.depth_stride != size || p.right.depth_stride != size
            : p.result.column_stride != size || (has_addend && p.addend.column_stride != size)) {
    return false;
  }
  const Updates& updates = updates_for(target, p.dtype);
  const std::int64_t panel_stride = updates.tile_columns * size;
  Lines right{p.right.data, p.right.line_stride, p.right.depth_stride, panel_stride};
  alignas(64) std::byte transposed[most_transposed_bytes];
  if (!inner && right.line_stride != size) {
    if (p.depth == 0 || p.depth * p.columns * size > most_transposed_bytes) return false;
    block_function(target, static_cast<std::size_t>(size))(
        {transposed, p.columns * size, size}, {right.data, right.depth_stride, right.line_stride},
        p.depth, p.columns);
    right = {transposed, size, p.columns * size, panel_stride};
  }
  const Coefficient alpha = coefficient(p.alpha, p.dtype);
  const Coefficient beta = has_addend ? coefficient(p.beta, p.dtype) : alpha;
  (inner ? updates.inner : updates.outer)(
      {.rows = p.rows,
       .columns = p.columns,
       .depth = p.depth,
       .left = {p.left.data, p.left.line_stride, p.left.depth_stride, panel_stride},
       .right = right,
       .result = p.result.data,
       .result_stride = p.result.row_stride,
       .addend = p.addend.data,
       .addend_stride = p.addend.row_stride,
       .alpha = alpha.data(),
       .beta = beta.data(),
       .conjugate_left = p.left.conjugate,
       .conjugate_right = p.right.conjugate,
       .paired = false,
       .upcoming = {}});
  return true;
}

}  // namespace tenon::cpu
