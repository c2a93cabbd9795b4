// The axes of a copy in their simplest form, and a walk over them in boxes.
#pragma once

#include <tenon/c/tensor.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::cpu {

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Strides are in bytes.
struct CopyAxis {
  std::int64_t count;
  std::int64_t target;
  std::int64_t source;
  std::int64_t step;  ///< The length of a box along this axis.
};

/// Orders axes by how close their elements lie in the source. A broadcast axis comes last, because
/// following it reads nothing new.
constexpr std::int64_t source_distance(const CopyAxis& axis) {
  return axis.source == 0 ? INT64_MAX : std::max(axis.source, -axis.source);
}

/// Where a copy's elements lie. There is at least one axis.
class CopyLayout {
 public:
  /// Drops axes of length 1, makes the target's strides positive, sorts by them, smallest first,
  /// and merges axes that continue each other on both sides.
  CopyLayout(const TenonTensor& target, const TenonTensor& source);

  [[nodiscard]] std::span<CopyAxis> axes() { return {axes_.data(), rank_}; }
  [[nodiscard]] std::span<const CopyAxis> axes() const { return {axes_.data(), rank_}; }
  [[nodiscard]] std::byte* target() const { return target_; }
  [[nodiscard]] const std::byte* source() const { return source_; }

  /// Visits one of the axes in the opposite direction.
  void reverse(CopyAxis& axis);

 private:
  std::byte* target_;
  const std::byte* source_;
  std::size_t rank_ = 0;
  std::array<CopyAxis, TENON_MAX_RANK> axes_;
};

/// Visits the boxes that the axes' steps mark out, the first axis fastest. After the last box
/// comes the first again.
class BoxWalk {
 public:
  explicit BoxWalk(std::span<const CopyAxis> axes, std::int64_t first_box = 0);

  static std::int64_t box_count(std::span<const CopyAxis> axes);

  /// The offsets of the box's first element.
  [[nodiscard]] std::int64_t target() const { return target_; }
  [[nodiscard]] std::int64_t source() const { return source_; }

  /// The box's length along an axis, which at the far edge is less than the step.
  [[nodiscard]] std::int64_t extent(std::size_t axis) const {
    return std::min(axes_[axis].step, axes_[axis].count - position_[axis]);
  }

  /// Returns false if that was the last box.
  bool advance() {
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      const bool inside = position_[i] + axes_[i].step < axes_[i].count;
      move(i, inside ? axes_[i].step : -position_[i]);
      if (inside) return true;
    }
    return false;
  }

 private:
  void move(std::size_t axis, std::int64_t distance) {
    position_[axis] += distance;
    target_ += distance * axes_[axis].target;
    source_ += distance * axes_[axis].source;
  }

  std::span<const CopyAxis> axes_;
  std::int64_t target_ = 0;
  std::int64_t source_ = 0;
  std::array<std::int64_t, TENON_MAX_RANK> position_;
};

}  // namespace tenon::cpu
