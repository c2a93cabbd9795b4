// Multiplies matrices of any strides: in tiles where elements are used often, and else as one dot
// product for each element of the result. T is bool, floating, complex or unsigned.
#pragma once

#include "kernels/epilogue.cuh"
#include "kernels/products_parameters.cuh"
#include "kernels/tiles.cuh"

namespace tenon::gpu {

template <class T>
TENON_DEVICE ProductSum<T> as_factor(T element, int32 conjugate) {
  if constexpr (is_complex<T>) {
    return {element.real(), conjugate != 0 ? -element.imag() : element.imag()};
  } else {
    return cast<ProductSum<T>>(element);
  }
}

template <class Sum>
TENON_DEVICE Sum weighted(Sum value, const Coefficient& by) {
  if constexpr (is_integer<Sum>) {
    return value * static_cast<Sum>(by.whole);
  } else {
    const auto real = static_cast<RealOf<Sum>>(by.real);
    // A real coefficient keeps the parts of an infinity apart.
    if constexpr (is_complex<Sum>) {
      if (by.imag != 0) return value * Sum(real, static_cast<RealOf<Sum>>(by.imag));
    }
    return value * real;
  }
}

template <class T, class Epilogue>
TENON_DEVICE void finish_product(const Product& product, const Epilogue& epilogue,
                                 int64 result_offset, int64 addend_offset, ProductSum<T> sum) {
  sum = weighted(sum, product.alpha);
  if (product.addend != nullptr) {
    sum += weighted(cast<ProductSum<T>>(at<T>(product.addend, addend_offset)), product.beta);
  }
  at<T>(product.result, result_offset) =
      epilogue(cast<T>(sum), result_offset / static_cast<int64>(sizeof(T)));
}

template <class Sum>
TENON_DEVICE Sum& partial_sum(const Product& product, int64 element, int64 part) {
  return static_cast<Sum*>(product.partial_sums)[element * product.parts.value + part];
}

TENON_DEVICE int64 depth_of_part(const Product& product, int64 part) {
  const int64 rest = product.depth - part * product.part_depth;
  return rest < product.part_depth ? rest : product.part_depth;
}

/// `width` is 4, or 8 for sums of four bytes.
template <class T, int width, class Epilogue>
TENON_DEVICE void multiply_tiles(const TiledProduct& tiled, const Epilogue& epilogue) {
  using Sum = ProductSum<T>;
  constexpr int side = width * product_side;
  constexpr int depth = panel_depth<Sum, side>;
  // With two of each, threads may write the next panel while others still read the last.
  TENON_SHARED Panel<Sum, side, depth> left_panels[2];
  TENON_SHARED Panel<Sum, side, depth> right_panels[2];
  const Product& product = tiled.product;

  for (int64 tile = block_index(); tile < tiled.tile_count; tile += block_count()) {
    int64 matrix = tile;
    const int64 first_column = split_off(matrix, tiled.column_tiles) * side;
    const int64 first_row = split_off(matrix, tiled.row_tiles) * side;
    const int64 part = split_off(matrix, product.parts);
    const auto batch = tiled.batch.offsets(matrix);
    const auto offset = [&](int operand, int64 row, int64 column) {
      return batch[operand] + (first_row + row) * tiled.row_strides[operand] +
             (first_column + column) * tiled.column_strides[operand];
    };
    const int64 start = part * product.part_depth;
    PanelReader<T, side, depth> left(
        {product.left + offset(Product::of_left, 0, 0) + start * product.left_step,
         tiled.rows - first_row, tiled.row_strides[Product::of_left], product.left_step});
    PanelReader<T, side, depth> right(
        {product.right + offset(Product::of_right, 0, 0) + start * product.right_step,
         tiled.columns - first_column, tiled.column_strides[Product::of_right],
         product.right_step});

    RegisterBlock<Sum, width, width> block = {};
    int64 rest = depth_of_part(product, part);
    left.read(rest);
    right.read(rest);
    for (int turn = 0; rest > 0; turn ^= 1) {
      left.write(left_panels[turn], [&](T x) { return as_factor(x, product.conjugate_left); });
      right.write(right_panels[turn], [&](T x) { return as_factor(x, product.conjugate_right); });
      barrier();
      rest -= depth;
      left.read(rest);
      right.read(rest);
      block.add_product(left_panels[turn], right_panels[turn]);
    }

    block.hand_out(right_panels, [&](int row, int column, Sum sum) {
      if (row >= tiled.rows - first_row || column >= tiled.columns - first_column) return;
      if (product.parts.value == 1) {
        finish_product<T>(product, epilogue, offset(Product::of_result, row, column),
                          offset(Product::of_addend, row, column), sum);
      } else {
        const int64 first = (matrix * tiled.rows + first_row + row) * tiled.columns + first_column;
        partial_sum<Sum>(product, first + column, part) = sum;
      }
    });
  }
}

/// Gives the first of `group` neighbouring threads their total. The whole block must reach it.
template <class Sum>
TENON_DEVICE Sum group_total(Sum sum, int group) {
  for (int distance = 1; distance < group && distance < warp_size; distance *= 2) {
    sum += shuffle(sum, lane_index() ^ distance);
  }
  if (group <= warp_size) return sum;
  TENON_SHARED Sum totals[product_threads / warp_size];
  const int warp = thread_index() / warp_size;
  if (lane_index() == 0) totals[warp] = sum;
  barrier();
  if ((thread_index() & (group - 1)) == 0) {
    for (int i = 1; i < group / warp_size; ++i) sum += totals[warp + i];
  }
  barrier();
  return sum;
}

/// With `of_parts`, it adds up the partial sums that an earlier kernel has left.
template <class T, int of_parts, class Epilogue>
TENON_DEVICE void multiply_lines(const DotProducts& dots, const Epilogue& epilogue) {
  using Sum = ProductSum<T>;
  constexpr int ahead = 4;
  const Product& product = dots.product;
  const int64 parts = of_parts != 0 ? 1 : product.parts.value;
  const int64 threads = dots.count.value * parts << dots.group_bits;
  const int group = 1 << dots.group_bits;
  const int member = thread_index() & (group - 1);

  for (int64 first = block_index() * product_threads; first < threads;
       first += block_count() * product_threads) {
    const bool is_used = first + thread_index() < threads;
    int64 part = is_used ? (first + thread_index()) >> dots.group_bits : 0;
    const int64 element = split_off(part, dots.count);
    const auto offsets = dots.elements.offsets(element);
    const auto add_term = [&](Sum& sum, int64 place) {
      if constexpr (of_parts != 0) {
        sum += partial_sum<Sum>(product, element, place);
      } else {
        const T left = at<T>(product.left, offsets[Product::of_left] + place * product.left_step);
        const T right =
            at<T>(product.right, offsets[Product::of_right] + place * product.right_step);
        sum = multiply_add(as_factor(left, product.conjugate_left),
                           as_factor(right, product.conjugate_right), sum);
      }
    };

    const int64 start = part * product.part_depth;
    const int64 end = of_parts != 0 ? product.parts.value : start + depth_of_part(product, part);
    int64 place = is_used ? start + member : end;
    Sum sums[ahead] = {};
    for (; place + (ahead - 1) * group < end; place += ahead * group) {
      TENON_UNROLL
      for (int i = 0; i < ahead; ++i) add_term(sums[i], place + i * group);
    }
    TENON_NO_UNROLL
    for (; place < end; place += group) add_term(sums[0], place);
    const Sum sum = group_total((sums[0] + sums[1]) + (sums[2] + sums[3]), group);

    if (!is_used || member != 0) continue;
    if (parts == 1) {
      finish_product<T>(product, epilogue, offsets[Product::of_result], offsets[Product::of_addend],
                        sum);
    } else {
      partial_sum<Sum>(product, element, part) = sum;
    }
  }
}

}  // namespace tenon::gpu
