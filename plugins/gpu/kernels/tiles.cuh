// What the kernels that multiply in tiles share. Slices of both factors pass through shared memory,
// and each thread keeps a block of the sums in registers.
#pragma once

#include "dialect/dialect.cuh"
#include "kernels/strides.cuh"
#include "kernels/tile_sizes.cuh"
#include "kernels/vectors.cuh"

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

/// A slice of a factor in shared memory: `side` lines, which are rows of the left matrix or columns
/// of the right one, at `places` of the inner axis.
template <class Sum, int side, int places>
struct Panel {
  static constexpr int depth = places;

  /// The spare vector spreads writes along the inner axis over the banks.
  Vector<Sum, 4> lines[depth][side / 4 + 1];
};

/// The depth at which two panels of each factor fit in shared memory, given the longer side.
template <class Sum, int side>
constexpr int panel_depth = side == 128 || sizeof(Sum) == 16 ? 8 : 16;

/// The elements of each panel that one thread brings, and holds on their way.
template <class T, int side, int depth>
class PanelShare {
 public:
  static constexpr int count = side * depth / product_threads;

  /// Neighbouring threads take neighbouring places, or else neighbouring lines.
  TENON_DEVICE explicit PanelShare(bool along_depth, int thread = unhoisted(thread_index()))
      : line_(along_depth ? thread / depth : thread % side),
        place_(along_depth ? thread % depth : thread / side),
        line_jump_(along_depth ? product_threads / depth : 0),
        place_jump_(along_depth ? 0 : product_threads / side) {}

  [[nodiscard]] TENON_DEVICE int line(int i) const { return line_ + i * line_jump_; }
  [[nodiscard]] TENON_DEVICE int place(int i) const { return place_ + i * place_jump_; }

  /// The panel may have more lines.
  template <class Target, class Convert>
  TENON_DEVICE void write(Target& panel, const Convert& convert) const {
    TENON_UNROLL
    for (int i = 0; i < count; ++i) {
      const auto own = static_cast<uint32>(line(i));
      panel.lines[place(i)][own / 4][own % 4] = convert(elements[i]);
    }
  }

  T elements[count];

 private:
  int line_, place_;
  int line_jump_, place_jump_;
};

/// Part of a factor. Its strides are in bytes.
struct Lines {
  const char* data;
  int64 count;
  int64 line_stride;
  /// Along the inner axis.
  int64 step;
};

/// Brings one panel after another from a strided factor.
template <class T, int side, int depth>
class PanelReader : public PanelShare<T, side, depth> {
 public:
  /// Each panel starts `advance` bytes after the last.
  TENON_DEVICE PanelReader(const Lines& lines, int64 advance)
      : PanelShare<T, side, depth>(magnitude(lines.step) < magnitude(lines.line_stride)),
        data_(lines.data),
        lines_(lines.count < side ? static_cast<int>(lines.count) : side),
        offset_(this->line(0) * lines.line_stride + this->place(0) * lines.step),
        jump_(this->line(1) * lines.line_stride + this->place(1) * lines.step - offset_),
        advance_(advance) {}
  TENON_DEVICE explicit PanelReader(const Lines& lines) : PanelReader(lines, depth * lines.step) {}

  /// Starts to read the next panel. Past the last line, and the `rest` of the depth, it has zeros.
  TENON_DEVICE void read(int64 rest) {
    const int places = rest < depth ? static_cast<int>(rest) : depth;
    TENON_UNROLL
    for (int i = 0; i < this->count; ++i) {
      const bool exists = this->line(i) < lines_ && this->place(i) < places;
      this->elements[i] = exists ? at<T>(data_, offset_ + i * jump_) : T{};
    }
    offset_ += advance_;
  }

 private:
  static TENON_DEVICE int64 magnitude(int64 stride) { return stride < 0 ? -stride : stride; }

  const char* data_;
  int lines_;
  int64 offset_, jump_, advance_;
};

/// A thread's `height` by `width` sums of a tile. They are in groups of four lines, one from each
/// stretch of 64, so that a warp reads a panel in wide accesses without conflicts.
template <class Sum, int height, int width>
struct RegisterBlock {
  Sum sums[height][width];

  static TENON_DEVICE int line(int thread, int i) {
    return (i / 4 * product_side + thread) * 4 + i % 4;
  }
  static TENON_DEVICE int row(int i) { return line(thread_index() / product_side, i); }
  static TENON_DEVICE int column(int i) { return line(thread_index() % product_side, i); }

  /// Calls `visit(i, j, sum)` for each of its sums.
  template <class Visit>
  TENON_DEVICE void for_each(const Visit& visit) {
    TENON_UNROLL
    for (int i = 0; i < height; ++i) {
      TENON_UNROLL
      for (int j = 0; j < width; ++j) visit(i, j, sums[i][j]);
    }
  }

  /// Each sum becomes `add(left, right, sum)` of its factors at one place of the panels.
  template <class Left, class Right, class Add>
  TENON_DEVICE void add_terms(const Left& left, const Right& right, int place, const Add& add) {
    Vector<Sum, 4> rows[height / 4];
    Vector<Sum, 4> columns[width / 4];
    TENON_UNROLL
    for (int i = 0; i < height; i += 4) rows[i / 4] = left.lines[place][row(i) / 4];
    TENON_UNROLL
    for (int j = 0; j < width; j += 4) columns[j / 4] = right.lines[place][column(j) / 4];
    for_each(
        [&](int i, int j, Sum& sum) { sum = add(rows[i / 4][i % 4], columns[j / 4][j % 4], sum); });
  }

  template <class Left, class Right>
  TENON_DEVICE void add_product(const Left& left, const Right& right) {
    // The loads of all unrolled places may be made first, and wide ones would not fit in registers.
    constexpr int unrolled = sizeof(Sum) > 4 ? 4 : Left::depth;
    TENON_NO_UNROLL
    for (int first = 0; first < Left::depth; first += unrolled) {
      TENON_UNROLL
      for (int place = first; place < first + unrolled; ++place) {
        add_terms(left, right, place,
                  [](Sum a, Sum b, Sum sum) { return multiply_add(a, b, sum); });
      }
    }
  }

  /// Calls `take(row, column, sum)` for the whole tile. The sums pass through the memory of the two
  /// right panels, so that neighbouring threads get neighbouring columns, in a loop that is short
  /// to compile.
  template <class Right, class Take>
  TENON_DEVICE void hand_out(Right (&panels)[2], const Take& take) const {
    constexpr int side = width * product_side;
    const auto cell = [&](uint32 row, uint32 column) -> Sum& {
      return panels[row % 2].lines[row / 2][column / 4][column % 4];
    };
    barrier();
    TENON_UNROLL
    for (int i = 0; i < height; ++i) {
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

}  // namespace tenon::gpu
