// The sliding windows that the attributes of convolutions and pooling describe.
#pragma once

#include "operators/call.hpp"

namespace tenon::onnx {

struct Windows {
  /// Reads "strides", "dilations", "pads", "auto_pad" and "ceil_mode", for these spatial sizes.
  Windows(const Call& call, const Shape& sizes, const Shape& kernel);

  [[nodiscard]] std::int64_t rank() const { return std::ssize(taps); }
  /// The distance from a window's first tap to its last, plus one.
  [[nodiscard]] std::int64_t span(std::int64_t axis) const {
    return ((taps[axis] - 1) * dilation[axis]) + 1;
  }
  /// How many fit along each axis.
  [[nodiscard]] Shape count() const;
  /// The padding before and after each axis in turn.
  [[nodiscard]] Shape pairs() const;
  /// For each tap and window, (taps, count...): its row-major place in the extent, or else the
  /// place past the last.
  [[nodiscard]] Tensor places(const Call& call) const;

  Shape extent;
  Shape taps;
  Shape stride;
  Shape dilation;
  Shape before;
  Shape after;
  bool rounds_up = false;
};

enum class AutoPad : std::uint8_t { not_set, same_upper, same_lower, valid };

AutoPad auto_pad_of(const Call& call);

/// Those of x (N, C, ...), of which there must be one or more.
Shape spatial_sizes(const Tensor& x);

}  // namespace tenon::onnx
