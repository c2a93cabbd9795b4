// Walking strided operands together, in tiles. Axes are listed innermost first, and strides are in
// bytes.
#pragma once

#include <tenon/c/tensor.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "copy/moves.hpp"

namespace tenon::cpu {

/// Only the entries up to the rank are set. Planning is most of a small call, so nothing clears or
/// copies the rest.
using PerAxis = std::array<std::int64_t, TENON_MAX_RANK>;

/// Where the elements of one tensor lie in an index space.
struct Operand {
  std::byte* data;
  std::int64_t element_size;
  PerAxis strides;

  void point_at(const TenonTensor& tensor) {
    data = static_cast<std::byte*>(tensor.data);
    element_size = static_cast<std::int64_t>(size_of(DType{tensor.dtype}));
  }
};

/// An index space cut into boxes of `extents`; those at the far edges are smaller.
struct Tiling {
  std::size_t rank = 0;
  PerAxis sizes;
  PerAxis extents;

  /// Given sizes of 2 or more, it reorders, reverses and merges the axes, so that the first operand
  /// is walked forwards through memory along as few as can be. The operands' elements stay paired.
  /// At least one axis is left, and tiles have one element.
  void simplify(std::span<Operand> operands);

  /// The elements in a whole tile.
  [[nodiscard]] std::int64_t volume() const {
    std::int64_t product = 1;
    for (std::size_t axis = 0; axis < rank; ++axis) product *= extents[axis];
    return product;
  }
  [[nodiscard]] std::int64_t tile_count() const;
  /// Whether tiles span the axis.
  [[nodiscard]] bool spans(std::size_t axis) const { return extents[axis] == sizes[axis]; }
  /// Lengthens tiles along `axis` as far as a volume of `limit` allows.
  void grow(std::size_t axis, std::int64_t limit);
  /// The same along the first `axes` in turn, each once tiles span those before it.
  void grow_in_order(std::size_t axes, std::int64_t limit);

  /// The bytes from most tiles to the next, if there are several.
  [[nodiscard]] std::optional<std::int64_t> distance_to_next(const Operand& operand) const {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (!spans(axis)) return extents[axis] * operand.strides[axis];
    }
    return {};
  }
  /// The one stride that leads through the elements of any tile in order, if there is one.
  [[nodiscard]] std::optional<std::int64_t> flat_stride(const Operand& operand) const {
    std::optional<std::size_t> first;
    for (std::size_t axis = 0, inner = 0; axis < rank; ++axis) {
      if (extents[axis] == 1) continue;
      if (first &&
          !(spans(inner) && operand.strides[axis] == operand.strides[inner] * sizes[inner])) {
        return {};
      }
      first = first.value_or(axis);
      inner = axis;
    }
    return first ? operand.strides[*first] : operand.element_size;
  }
  /// Whether the elements of any tile are consecutive.
  [[nodiscard]] bool is_dense(const Operand& operand) const {
    return flat_stride(operand) == operand.element_size;
  }
};

/// One tile of a tiling, which must outlive it. Tiles are numbered along the innermost axis first.
class Tile {
 public:
  Tile(const Tiling& tiling, std::int64_t index);

  [[nodiscard]] std::span<const std::int64_t> extents() const {
    return {extents_.data(), tiling_->rank};
  }
  [[nodiscard]] std::int64_t volume() const { return volume_; }

  /// The bytes from the operand's first element to this tile's.
  [[nodiscard]] std::int64_t offset(const Operand& operand) const {
    std::int64_t bytes = 0;
    for (std::size_t axis = 0; axis < tiling_->rank; ++axis) {
      bytes += origin_[axis] * operand.strides[axis];
    }
    return bytes;
  }

  /// Moves to the next tile. After the last comes the first again.
  void advance() {
    for (std::size_t axis = 0; axis < tiling_->rank; ++axis) {
      origin_[axis] += extents_[axis];
      if (origin_[axis] < tiling_->sizes[axis]) break;
      origin_[axis] = 0;
    }
    clip();
  }

 private:
  void clip() {
    std::int64_t volume = 1;
    for (std::size_t axis = 0; axis < tiling_->rank; ++axis) {
      extents_[axis] = std::min(tiling_->extents[axis], tiling_->sizes[axis] - origin_[axis]);
      volume *= extents_[axis];
    }
    volume_ = volume;
  }

  const Tiling* tiling_;
  std::int64_t volume_;
  PerAxis origin_;
  PerAxis extents_;
};

/// Copies a cache-sized box of the operand, which starts `offset` bytes in, to consecutive
/// elements.
void gather(Target target, std::byte* packed, const Operand& operand, std::int64_t offset,
            std::span<const std::int64_t> extents);

/// The reverse.
void scatter(Target target, const Operand& operand, std::int64_t offset, const std::byte* packed,
             std::span<const std::int64_t> extents);

}  // namespace tenon::cpu
