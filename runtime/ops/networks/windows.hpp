// The sliding windows of convolutions and pooling. Their inner ops take tensors with a batch axis
// first, then the spatial axes, and the channels last.
#pragma once

#include "ops/support.hpp"

namespace tenon::ops {

/// On each spatial axis, tap k of window i lies at i * stride + k * dilation - padding. That may be
/// outside the input at either end.
struct Windows {
  Shape taps;
  Shape count;
  Shape stride;
  Shape padding;
  Shape dilation;

  [[nodiscard]] std::size_t rank() const { return taps.size(); }
  /// Fails unless each list has one entry for each axis, and no position can overflow.
  void check() const;
  /// Sets `count` to the windows that fit `extent` with `after` more elements at the end. With
  /// `ceil_mode`, one more may reach past those.
  void fit(const Shape& extent, const Shape& after, bool ceil_mode = false);
  /// Whether each window has a tap inside `extent`.
  [[nodiscard]] bool all_meet(const Shape& extent) const;
  /// For each window and tap, in two axes, its row-major position in `extent`. Those outside get
  /// the position past the last. They are int64, on the device of `other`.
  [[nodiscard]] Tensor positions(const Shape& extent, const Tensor& other) const;
};

/// Declares `count`, `stride`, `padding` and `dilation`.
OpBuilder& window_attributes(OpBuilder& op);

/// An attribute with one number for each of `rank` axes, given that or one for all.
Shape per_axis(const char* name, const Shape& given, std::size_t rank, std::int64_t least);

Shape joined(std::initializer_list<Shape> parts);
/// `count` sizes of a shape, from the `first`.
Shape part_of(const Shape& shape, std::size_t first, std::size_t count);
std::int64_t product_of(const Shape& sizes);

/// `x` with one more index of an axis, at which every element is `fill`.
Tensor with_outside(const Tensor& x, std::int64_t axis, Scalar fill);

/// A view (N, ..., C) of `x` (N, C, ...) or (C, ...), which must have `rank` spatial axes.
Tensor channels_last(const Tensor& x, std::size_t rank);
/// The inverse, for a result whose input was `x`.
Tensor channels_first(const Tensor& y, const Tensor& x);

}  // namespace tenon::ops
