// Convolution as a product whose left factor is gathered from x on the way to shared memory, or
// directly for groups with few outputs. T is floating, complex or unsigned.
#pragma once

#include "kernels/convolution_parameters.cuh"
#include "kernels/epilogue.cuh"
#include "kernels/tiles.cuh"
#include "kernels/vectors.cuh"

namespace tenon::gpu {

/// An offset in x, and a position on each spatial axis. A row's plus a place's is a tap's.
template <class Index>
using Spot = Vector<Index, 1 + most_window_axes>;

template <class Index>
TENON_DEVICE Spot<Index> spot_of(const Offsets<WindowOperand::count, Index>& offsets, bool exists) {
  // It stays outside x whatever is added to it.
  constexpr Index nowhere = lowest<Index> / 2;
  return {{offsets[WindowOperand::x], exists ? offsets[WindowOperand::position] : nowhere,
           offsets[WindowOperand::position + 1], offsets[WindowOperand::position + 2]}};
}

template <class Index>
struct WindowRow {
  TENON_DEVICE WindowRow(const Convolution<Index>& job, Index row) {
    auto offsets = job.rows.offsets(row < job.row_count ? row : 0);
    TENON_UNROLL
    for (int i = 0; i < WindowOperand::count; ++i) offsets.bytes[i] += job.origin[i];
    spot = spot_of(offsets, row < job.row_count);
    first_element = offsets[WindowOperand::other];
  }

  Spot<Index> spot;
  Index first_element;
};

template <class Index>
TENON_DEVICE bool is_inside(const Convolution<Index>& job, const Spot<Index>& row,
                            const Spot<Index>& place) {
  bool inside = true;
  TENON_UNROLL
  for (int axis = 0; axis < most_window_axes; ++axis) {
    inside &= static_cast<BitsOf<Index>>(row[1 + axis] + place[1 + axis]) <
              static_cast<BitsOf<Index>>(job.extent[axis]);
  }
  return inside;
}

/// A stretch of the inner axis in shared memory, so that a block works each place out only once.
template <class Index>
struct Places {
  static constexpr int stretch = product_threads;

  /// Calls `visit(count)` for each stretch of a part, with that many places at hand. The whole
  /// block must reach it, and has passed a barrier by the first call.
  template <class Visit>
  TENON_DEVICE void for_each_stretch(const Convolution<Index>& job, Index part,
                                     const Visit& visit) {
    Index first = part * job.part_depth;
    const Index end = job.depth - first < job.part_depth ? job.depth : first + job.part_depth;
    for (; first < end; first += stretch) {
      const bool exists = thread_index() < end - first;
      const auto offsets = job.places.offsets(exists ? first + thread_index() : 0);
      barrier();
      spots[thread_index()] = spot_of(offsets, exists);
      in_weight[thread_index()] = offsets[WindowOperand::other];
      barrier();
      visit(end - first < stretch ? static_cast<int>(end - first) : stretch);
    }
  }

  Spot<Index> spots[stretch];
  Index in_weight[stretch];
};

template <class T, class Index, class Epilogue>
TENON_DEVICE void finish_convolution(const Convolution<Index>& job, const Epilogue& epilogue,
                                     Index element, Index channel, ProductSum<T> sum) {
  if (job.bias != nullptr) sum += cast<ProductSum<T>>(static_cast<const T*>(job.bias)[channel]);
  static_cast<T*>(job.result)[element] = epilogue(cast<T>(sum), element);
}

template <class T, class Index>
TENON_DEVICE ProductSum<T>& convolution_part(const Convolution<Index>& job, Index element,
                                             Index part) {
  return static_cast<ProductSum<T>*>(
      job.partial_sums)[int64{part} * job.row_count * job.channels.value + element];
}

template <class T, class Index, class Epilogue>
TENON_DEVICE void deliver_sum(const Convolution<Index>& job, const Epilogue& epilogue,
                              Index first_element, Index channel, Index part, ProductSum<T> sum) {
  if (job.parts.value == 1) {
    finish_convolution<T>(job, epilogue, first_element + channel, channel, sum);
  } else {
    convolution_part<T>(job, first_element + channel, part) = sum;
  }
}

/// Whether neighbouring threads should go by the first of two steps through an operand.
template <class Index>
TENON_DEVICE bool is_shorter(Index step, Index other_step) {
  return step != 0 && (other_step == 0 || abs(step) <= abs(other_step));
}

template <class T, class Index, int height, int width, class Epilogue>
TENON_DEVICE void convolve_tiles(const Convolution<Index>& job, const Epilogue& epilogue) {
  using Sum = ProductSum<T>;
  constexpr int tall = height * product_side;
  constexpr int wide = width * product_side;
  // Wider sums leave room for the tables only with shallow panels.
  constexpr int depth = sizeof(Sum) > 4 ? 8 : panel_depth<Sum, tall>;
  TENON_SHARED Panel<Sum, tall, depth> left_panels[2];
  TENON_SHARED Panel<Sum, wide, depth> right_panels[2];
  TENON_SHARED Spot<Index> row_spots[tall];
  TENON_SHARED Index first_elements[tall];
  TENON_SHARED Places<Index> places;
  const auto& along = job.places.axes[0].strides;
  PanelShare<T, tall, depth> left(
      is_shorter(along[WindowOperand::x], job.rows.axes[0].strides[WindowOperand::x]));
  PanelShare<T, wide, depth> right(
      is_shorter(along[WindowOperand::other], job.weight_output_stride));

  for (int64 tile = block_index(); tile < job.blocks; tile += block_count()) {
    auto part = static_cast<Index>(tile);
    const Index first_column = split_off(part, job.column_blocks) * wide;
    const Index first_row = split_off(part, job.row_blocks) * tall;
    const Index group = split_off(part, job.groups);
    if (thread_index() < tall) {
      const WindowRow<Index> row(job, first_row + thread_index());
      row_spots[thread_index()] = row.spot;
      first_elements[thread_index()] = row.first_element;
    }
    const char* const x = job.x + group * job.x_group_stride;
    const char* const weight =
        job.weight + (group * job.weight_group_stride + first_column * job.weight_output_stride);
    const Index columns = job.outputs.value - first_column;

    RegisterBlock<Sum, height, width> block = {};
    const bool has_sums = block.row(0) < job.row_count - first_row && block.column(0) < columns;
    places.for_each_stretch(job, part, [&](int count) {
      const auto read = [&](int first) {
        TENON_UNROLL
        for (int i = 0; i < left.count; ++i) {
          const Spot<Index> row = row_spots[left.line(i)];
          const Spot<Index> place = places.spots[first + left.place(i)];
          left.elements[i] = is_inside(job, row, place) ? at<T>(x, row[0] + place[0]) : T{};
        }
        TENON_UNROLL
        for (int i = 0; i < right.count; ++i) {
          const int place = first + right.place(i);
          right.elements[i] = right.line(i) < columns && place < count
                                  ? at<T>(weight, places.in_weight[place] +
                                                      right.line(i) * job.weight_output_stride)
                                  : T{};
        }
      };
      const auto widen = [](T element) { return cast<Sum>(element); };
      read(0);
      for (int first = 0, turn = 0; first < count; first += depth, turn ^= 1) {
        left.write(left_panels[turn], widen);
        right.write(right_panels[turn], widen);
        barrier();
        if (first + depth < count) read(first + depth);
        if (has_sums) block.add_product(left_panels[turn], right_panels[turn]);
      }
    });

    block.hand_out(right_panels, [&](int row, int column, Sum sum) {
      if (row >= job.row_count - first_row || column >= columns) return;
      deliver_sum<T>(job, epilogue, first_elements[row],
                     group * job.outputs.value + first_column + column, part, sum);
    });
  }
}

/// A thread for each `width` neighbouring channels of the result. If that is more than 1, each
/// group has one output, and x has those groups in one aligned vector.
template <class T, class Index, int width, class Epilogue>
TENON_DEVICE void convolve_directly(const Convolution<Index>& job, const Epilogue& epilogue) {
  using Sum = ProductSum<T>;
  TENON_SHARED Places<Index> places;
  for (int64 block = block_index(); block < job.blocks; block += block_count()) {
    auto part = static_cast<Index>(block);
    Index number = (split_off(part, job.row_blocks) * product_threads + thread_index()) * width;
    const Index channel = split_off(number, job.channels);
    const WindowRow<Index> row(job, number);
    Index group = channel;
    const Index output = split_off(group, job.outputs);
    const char* const x = job.x + group * job.x_group_stride;
    const char* const weight =
        job.weight + (group * job.weight_group_stride + output * job.weight_output_stride);

    Sum sums[width] = {};
    places.for_each_stretch(job, part, [&](int count) {
      for (int i = 0; i < count && number < job.row_count; ++i) {
        const Spot<Index> place = places.spots[i];
        Vector<T, width> taps = {};
        if (is_inside(job, row.spot, place))
          taps = load_vector<T, width>(x + (row.spot[0] + place[0]));
        TENON_UNROLL
        for (int k = 0; k < width; ++k) {
          const T factor = at<T>(weight, places.in_weight[i] + k * job.weight_group_stride);
          sums[k] = multiply_add(cast<Sum>(taps[k]), cast<Sum>(factor), sums[k]);
        }
      }
    });
    if (number >= job.row_count) continue;
    TENON_UNROLL
    for (int k = 0; k < width; ++k)
      deliver_sum<T>(job, epilogue, row.first_element, channel + k, part, sums[k]);
  }
}

template <class T, class Index, class Epilogue>
TENON_DEVICE void add_convolution_parts(const Convolution<Index>& job, const Epilogue& epilogue) {
  for (int64 i = block_index() * product_threads + thread_index();
       i < job.row_count * job.channels.value; i += block_count() * product_threads) {
    const auto element = static_cast<Index>(i);
    ProductSum<T> sum = {};
    for (Index part = 0; part < job.parts.value; ++part)
      sum += convolution_part<T>(job, element, part);
    Index row = element;
    finish_convolution<T>(job, epilogue, element, split_off(row, job.channels), sum);
  }
}

}  // namespace tenon::gpu
