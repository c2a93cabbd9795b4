// Multiplies matrices of any strides: in tiles where elements are used often, and else as one dot
// product for each element of the result. T is bool, floating, complex or unsigned.
#pragma once

#include "dialect/dialect.cuh"
#include "kernels/products_parameters.cuh"

namespace tenon::gpu {

/// Bools are counted in floats, which stop growing where an integer would wrap to false.
template <class T>
using ProductSum = Conditional<(sizeof(T) >= 4), T, Conditional<is_integer<T>, uint32, float>>;

/// a * b + c, which the compiler is not allowed to fuse by itself.
template <class Sum>
TENON_DEVICE Sum multiply_add(Sum a, Sum b, Sum c) {
  if constexpr (is_complex<Sum>) {
    return {multiply_add(-a.imag(), b.imag(), multiply_add(a.real(), b.real(), c.real())),
            multiply_add(a.imag(), b.real(), multiply_add(a.real(), b.imag(), c.imag()))};
  } else if constexpr (is_integer<Sum>) {
    return a * b + c;
  } else {
#if defined(TENON_CUDA)
    return ::fma(a, b, c);
#else
    if constexpr (is_same<Sum, float>) return __builtin_fmaf(a, b, c);
    return __builtin_fma(a, b, c);
#endif
  }
}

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

template <class T>
TENON_DEVICE void finish_product(const Product& product, int64 result_offset, int64 addend_offset,
                                 ProductSum<T> sum) {
  sum = weighted(sum, product.alpha);
  if (product.addend != nullptr) {
    sum += weighted(cast<ProductSum<T>>(at<T>(product.addend, addend_offset)), product.beta);
  }
  at<T>(product.result, result_offset) = cast<T>(sum);
}

template <class Sum>
TENON_DEVICE Sum& partial_sum(const Product& product, int64 element, int64 part) {
  return static_cast<Sum*>(product.partial_sums)[element * product.parts.value + part];
}

TENON_DEVICE int64 depth_of_part(const Product& product, int64 part) {
  const int64 rest = product.depth - part * product.part_depth;
  return rest < product.part_depth ? rest : product.part_depth;
}

/// Returns the remainder, and leaves the quotient in `number`.
TENON_DEVICE int64 split_off(int64& number, const Divisor<int64>& divisor) {
  const int64 whole = number;
  number = divisor.quotient(whole);
  return whole - number * divisor.value;
}

/// A slice of a factor in shared memory: `side` lines, which are rows of the left matrix or columns
/// of the right one, at a few places of the inner axis.
template <class Sum, int side>
struct Panel {
  static constexpr int depth = side == 128 || sizeof(Sum) == 16 ? 8 : 16;

  /// The spare vector spreads writes along the inner axis over the banks.
  Vector<Sum, 4> lines[depth][side / 4 + 1];
};

/// A thread's share of bringing one panel after another from a factor to shared memory.
template <class T, int side>
class PanelReader {
  using Target = Panel<ProductSum<T>, side>;
  static constexpr int depth = Target::depth;
  static constexpr int count = side * depth / product_threads;

 public:
  TENON_DEVICE PanelReader(const char* data, int64 lines, int64 line_stride, int64 step)
      : lines_(lines < side ? static_cast<int>(lines) : side), advance_(depth * step) {
    // Neighbouring threads read along the axis that is nearer to contiguous.
    const auto distance = [](int64 stride) { return stride < 0 ? -stride : stride; };
    const bool along_depth = distance(step) < distance(line_stride);
    line_ = along_depth ? thread_index() / depth : thread_index() % side;
    place_ = along_depth ? thread_index() % depth : thread_index() / side;
    line_jump_ = along_depth ? product_threads / depth : 0;
    place_jump_ = along_depth ? 0 : product_threads / side;
    data_ = data;
    offset_ = line_ * line_stride + place_ * step;
    jump_ = line_jump_ * line_stride + place_jump_ * step;
  }

  /// Starts to read the next panel. Past the last line, and the `rest` of the depth, it has zeros.
  TENON_DEVICE void read(int64 rest) {
    const int places = rest < depth ? static_cast<int>(rest) : depth;
    TENON_UNROLL
    for (int i = 0; i < count; ++i) {
      const bool exists = line_ + i * line_jump_ < lines_ && place_ + i * place_jump_ < places;
      elements_[i] = exists ? at<T>(data_, offset_ + i * jump_) : T{};
    }
    offset_ += advance_;
  }

  TENON_DEVICE void write(Target& panel, int32 conjugate) const {
    TENON_UNROLL
    for (int i = 0; i < count; ++i) {
      const auto line = static_cast<uint32>(line_ + i * line_jump_);
      panel.lines[place_ + i * place_jump_][line / 4][line % 4] =
          as_factor(elements_[i], conjugate);
    }
  }

 private:
  const char* data_;
  int lines_;
  int line_, place_;
  int line_jump_, place_jump_;
  int64 offset_, jump_, advance_;
  T elements_[count];
};

/// A thread's `width` by `width` sums of a tile. They are in groups of four lines, one from each
/// stretch of 64, so that a warp reads a panel in wide accesses without conflicts.
template <class Sum, int width>
struct RegisterBlock {
  using Source = Panel<Sum, width * product_side>;

  Sum sums[width][width];

  static TENON_DEVICE int line(int thread, int i) {
    return (i / 4 * product_side + thread) * 4 + i % 4;
  }
  static TENON_DEVICE int row(int i) { return line(thread_index() / product_side, i); }
  static TENON_DEVICE int column(int i) { return line(thread_index() % product_side, i); }

  TENON_DEVICE void add_product(const Source& left, const Source& right) {
    TENON_UNROLL
    for (int place = 0; place < Source::depth; ++place) {
      Vector<Sum, 4> rows[width / 4];
      Vector<Sum, 4> columns[width / 4];
      TENON_UNROLL
      for (int group = 0; group < width / 4; ++group) {
        rows[group] = left.lines[place][row(4 * group) / 4];
        columns[group] = right.lines[place][column(4 * group) / 4];
      }
      TENON_UNROLL
      for (int i = 0; i < width; ++i) {
        TENON_UNROLL
        for (int j = 0; j < width; ++j) {
          sums[i][j] = multiply_add(rows[i / 4][i % 4], columns[j / 4][j % 4], sums[i][j]);
        }
      }
    }
  }

  /// Calls `take(row, column, sum)` for the whole tile. The sums pass through the memory of two
  /// panels, so that neighbouring threads get neighbouring columns, in a loop that is short to
  /// compile.
  template <class Take>
  TENON_DEVICE void hand_out(Source (&panels)[2], const Take& take) const {
    constexpr int side = width * product_side;
    const auto cell = [&](uint32 row, uint32 column) -> Sum& {
      return panels[row % 2].lines[row / 2][column / 4][column % 4];
    };
    barrier();
    TENON_UNROLL
    for (int i = 0; i < width; ++i) {
      TENON_UNROLL
      for (int j = 0; j < width; ++j) cell(thread_index() / product_side, column(j)) = sums[i][j];
      barrier();
      TENON_NO_UNROLL
      for (int slot = thread_index(); slot < product_side * side; slot += product_threads) {
        take(line(slot / side, i), slot % side, cell(slot / side, slot % side));
      }
      barrier();
    }
  }
};

/// `width` is 4, or 8 for sums of four bytes.
template <class T, int width>
TENON_DEVICE void multiply_tiles(const TiledProduct& tiled) {
  using Sum = ProductSum<T>;
  using Block = RegisterBlock<Sum, width>;
  constexpr int side = width * product_side;
  constexpr int depth = Block::Source::depth;
  // With two of each, threads may write the next panel while others still read the last.
  TENON_SHARED typename Block::Source left_panels[2];
  TENON_SHARED typename Block::Source right_panels[2];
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
    PanelReader<T, side> left(
        product.left + offset(Product::of_left, 0, 0) + start * product.left_step,
        tiled.rows - first_row, tiled.row_strides[Product::of_left], product.left_step);
    PanelReader<T, side> right(
        product.right + offset(Product::of_right, 0, 0) + start * product.right_step,
        tiled.columns - first_column, tiled.column_strides[Product::of_right], product.right_step);

    Block block = {};
    int64 rest = depth_of_part(product, part);
    left.read(rest);
    right.read(rest);
    for (int turn = 0; rest > 0; turn ^= 1) {
      left.write(left_panels[turn], product.conjugate_left);
      right.write(right_panels[turn], product.conjugate_right);
      barrier();
      rest -= depth;
      left.read(rest);
      right.read(rest);
      block.add_product(left_panels[turn], right_panels[turn]);
    }

    block.hand_out(left_panels, [&](int row, int column, Sum sum) {
      if (row >= tiled.rows - first_row || column >= tiled.columns - first_column) return;
      if (product.parts.value == 1) {
        finish_product<T>(product, offset(Product::of_result, row, column),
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
template <class T, int of_parts>
TENON_DEVICE void multiply_lines(const DotProducts& dots) {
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
      finish_product<T>(product, offsets[Product::of_result], offsets[Product::of_addend], sum);
    } else {
      partial_sum<Sum>(product, element, part) = sum;
    }
  }
}

}  // namespace tenon::gpu
