// Axes: collects and merges the axes of strided operands, and gives kernels their Strides.
#pragma once

#include <tenon/c/tensor.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <span>
#include <tenon/dtype.hpp>

#include "kernels/strides.cuh"

namespace tenon::gpu {

constexpr int64 divide_up(int64 a, int64 b) { return (a + b - 1) / b; }

/// Zero for an axis of length 1, which may have any stride, even one that overflows in bytes.
inline int64 byte_stride(const TenonTensor& tensor, int axis) {
  if (tensor.shape[axis] == 1) return 0;
  return tensor.strides[axis] * static_cast<int64>(size_of(DType{tensor.dtype}));
}

/// `value` is positive, and fits in an Index.
template <class Index>
Divisor<Index> divisor(int64 value) {
  const auto natural = static_cast<uint64>(value);
  const auto shift = std::bit_width(natural - 1);
  using Wide = std::conditional_t<sizeof(Index) == 4, uint64, __uint128_t>;
  const Wide excess = (uint64{1} << shift) - natural;
  return {static_cast<Index>(value),
          static_cast<Index>((excess << 8 * sizeof(Index)) / natural + 1),
          static_cast<Index>(shift)};
}

/// The most elements, and the largest byte offset, of a kernel whose Index is int32. The margin
/// lets it round a count up to whole blocks.
inline constexpr int64 int32_limit = (int64{1} << 31) - (1 << 20);

/// The axes that some operands share, the fastest first. Sizes are positive, strides in bytes.
template <int operands>
class Axes {
 public:
  struct Axis {
    int64 size;
    std::array<int64, operands> strides;
  };

  /// Adds an axis that is slower than those before. It is dropped if its size is 1, and merged with
  /// the last if it continues that in every operand. Neither changes the numbers of the elements.
  void add(int64 size, const std::array<int64, operands>& strides) {
    if (size == 1) return;
    if (rank_ != 0) {
      Axis& last = axes_[rank_ - 1];
      const auto continues = [&](int64 inner, int64 outer) { return inner * last.size == outer; };
      if (std::ranges::equal(last.strides, strides, continues)) {
        last.size *= size;
        return;
      }
    }
    axes_[rank_++] = {size, strides};
  }

  /// The same elements in the order in which they lie in one operand.
  [[nodiscard]] Axes sorted_by(int operand) const {
    Axes order = *this;
    const auto distance = [&](const Axis& axis) { return std::abs(axis.strides[operand]); };
    std::ranges::sort(order.axes_.begin(), order.axes_.begin() + rank_, {}, distance);
    Axes result;
    for (const Axis& axis : order.axes()) result.add(axis.size, axis.strides);
    return result;
  }

  /// Empty for a single element.
  [[nodiscard]] std::span<const Axis> axes() const { return {axes_.data(), rank_}; }

  [[nodiscard]] int64 count() const {
    int64 count = 1;
    for (const Axis& axis : axes()) count *= axis.size;
    return count;
  }

  /// Whether the Index may be int32.
  [[nodiscard]] bool fits_int32() const {
    for (int i = 0; i < operands; ++i) {
      int64 reach = 0;
      for (const Axis& axis : axes()) reach += (axis.size - 1) * std::abs(axis.strides[i]);
      if (reach > int32_limit) return false;
    }
    return count() <= int32_limit;
  }

  /// There must be at most `max_rank` axes.
  template <class Index, int max_rank = TENON_MAX_RANK>
  [[nodiscard]] Strides<operands, Index, max_rank> strides() const {
    Strides<operands, Index, max_rank> result{};
    result.rank = std::max<Index>(static_cast<Index>(rank_), 1);
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      result.axes[axis].size = divisor<Index>(axes_[axis].size);
      for (int i = 0; i < operands; ++i) {
        result.axes[axis].strides[i] = static_cast<Index>(axes_[axis].strides[i]);
      }
    }
    return result;
  }

 private:
  std::size_t rank_ = 0;
  std::array<Axis, TENON_MAX_RANK> axes_;
};

/// The axes of tensors that have one shape, which is not empty, in row-major order.
template <class... Others>
Axes<1 + sizeof...(Others)> axes_of(const TenonTensor& first, const Others&... others) {
  Axes<1 + sizeof...(Others)> axes;
  for (int axis = first.rank - 1; axis >= 0; --axis) {
    axes.add(first.shape[axis], {byte_stride(first, axis), byte_stride(others, axis)...});
  }
  return axes;
}

}  // namespace tenon::gpu
