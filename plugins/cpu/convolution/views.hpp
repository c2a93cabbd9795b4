// The operands of convolutions and pooling, and their copies in the layouts that the loops need.
#pragma once

#include <tenon/c/plugin.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <tenon/dtype.hpp>

namespace tenon::cpu {

struct Interval {
  std::int64_t begin;
  std::int64_t end;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
};

/// One of the nearly equal `parts` of [0, count).
inline Interval part_of(std::int64_t count, std::int64_t parts, std::int64_t index) {
  const auto start = [&](std::int64_t i) {
    return (count / parts * i) + std::min(i, count % parts);
  };
  return {start(index), start(index + 1)};
}

/// On one spatial axis, tap k of window i lies at i * stride + k * dilation - padding.
struct Slide {
  std::int64_t taps = 1;
  std::int64_t count = 1;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t dilation = 1;

  /// From the first tap of the first window to the last of the last.
  [[nodiscard]] std::int64_t span() const {
    return ((count - 1) * stride) + ((taps - 1) * dilation) + 1;
  }
};

/// Along the rows, and along the columns.
using Slides = std::array<Slide, 2>;

/// Images, or a weight, whose output channels take the place of the batch.
struct View {
  enum Axis : std::uint8_t { batch, row, column, group, channel };
  using Sizes = std::array<std::int64_t, 5>;
  /// The outermost axis in memory comes first.
  using Order = std::array<Axis, 5>;
  static constexpr Order row_major{batch, row, column, group, channel};

  void* data;
  DType dtype;
  Sizes shape;
  Sizes strides;  ///< In elements.

  /// Uninitialised floats in the call's scratch. `pitch` is the room for the innermost axis, if
  /// that is more than its size.
  static View allocate(TenonCall& call, const Sizes& shape, const Order& order = row_major,
                       std::int64_t pitch = 0);

  [[nodiscard]] bool has_floats() const {
    return dtype == DType::float32 && reinterpret_cast<std::uintptr_t>(data) % alignof(float) == 0;
  }
  [[nodiscard]] bool has_adjacent_floats(Axis axis) const {
    return has_floats() && (shape[axis] == 1 || strides[axis] == 1);
  }
  [[nodiscard]] float* floats() const { return static_cast<float*>(data); }
  [[nodiscard]] float* pixel(std::int64_t image, std::int64_t i, std::int64_t j) const {
    return floats() + (image * strides[batch]) + (i * strides[row]) + (j * strides[column]);
  }
  [[nodiscard]] View part(Axis axis, std::int64_t begin, std::int64_t end) const;
};

/// Converts and copies, on all threads.
void copy(TenonCall& call, const View& target, const View& source);

/// A copy in floats, as `View::allocate` lays it out.
View copy_of(TenonCall& call, const View& source, const View::Order& order = View::row_major,
             std::int64_t pitch = 0);

/// The same for just what the windows span, with zeros where that is outside `x`.
View padded_copy_of(TenonCall& call, const View& x, const Slides& slides, const View::Order& order,
                    std::int64_t pitch);

}  // namespace tenon::cpu
