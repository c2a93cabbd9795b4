// Packs a product's right factor once, if it is frozen.
#include "matmul/constants.hpp"

#include <algorithm>

#include "copy/axes.hpp"
#include "matmul/conversion.hpp"
#include "matmul/strategy.hpp"

namespace tenon::cpu {

void keep_panels(Target target, const Context& context, TenonTensor& right, Product& product) {
  const Factor& factor = product.right;
  // A single row waits for memory, and so gains too little to pay for a second copy.
  if ((right.flags & TENON_TENSOR_FROZEN) == 0 || product.rows == 1 ||
      !dtypes::floating.contains(product.dtype)) {
    return;
  }
  const std::int64_t width = updates_for(target, working_dtype(product.dtype)).tile_columns;
  const std::int64_t size = bytes_of(factor.dtype);
  const std::int64_t depth = product.depth;
  if (product.columns < width || product.columns * depth < small_factor / size) return;

  const std::int64_t panels = divide_up(product.columns, width);
  const std::int64_t panel_size = depth * width * size;
  const auto fill = [&](std::byte* memory) {
    const BlockFunction copy = block_function(target, size_of(factor.dtype));
    const Block<const std::byte> source{factor.data, factor.depth_stride, factor.line_stride};
    const auto fill_panels = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t panel = begin; panel < end; ++panel) {
        std::byte* const start = memory + (panel * panel_size);
        const std::int64_t columns = std::min(width, product.columns - (panel * width));
        if (columns < width) std::fill_n(start, panel_size, std::byte{});
        copy({start, width * size, size}, from_corner(source, 0, panel * width), depth, columns);
      }
    };
    context.parallel_for(panels, divide_up(small_factor, panel_size), fill_panels);
  };
  product.prefers_panels = true;
  // This many rows pay for packing that needs no transpose, as in the backward pass of `linear`.
  if (product.rows >= 1024 && factor.line_stride == size) return;
  product.kept_panels = detail::derived<std::byte>(
      *context.raw(), &right, "cpu.matmul_panels",
      {width, product.columns, depth, factor.line_stride, factor.depth_stride},
      static_cast<std::size_t>(panels * panel_size), fill);
}

}  // namespace tenon::cpu
