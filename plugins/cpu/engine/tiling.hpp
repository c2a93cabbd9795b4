// Walking strided operands together, in tiles. Axes are listed innermost first, and strides are in
// bytes.
#pragma once

#include <tenon/tenon.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <tenon/shape.hpp>

#include "copy/moves.hpp"

namespace tenon::cpu {

/// Where the elements of one tensor lie in an index space.
struct Operand {
  std::byte* data;
  std::int64_t element_size;
  Strides strides;
};

/// Reorders, reverses and merges the axes of an index space, which keeps the operands' elements
/// paired, so that the first operand is walked forwards through memory along as few axes as can be.
/// At least one axis is left. No size may be 0.
void simplify(Shape& sizes, std::span<Operand> operands);

/// An index space cut into boxes of `extents`; those at the far edges are smaller.
struct Tiling {
  Shape sizes;
  Shape extents;

  /// Starts with tiles of one element.
  explicit Tiling(const Shape& space);

  /// The elements in a whole tile.
  [[nodiscard]] std::int64_t volume() const;
  [[nodiscard]] std::int64_t tile_count() const;
  /// Lengthens tiles along `axis` as far as a volume of `limit` allows.
  void grow(std::size_t axis, std::int64_t limit);
  /// The one stride that leads through the elements of any tile in order, if there is one.
  [[nodiscard]] std::optional<std::int64_t> flat_stride(const Operand& operand) const;
  /// Whether the elements of any tile are consecutive.
  [[nodiscard]] bool is_dense(const Operand& operand) const {
    return flat_stride(operand) == operand.element_size;
  }
};

/// One tile of a tiling, which must outlive it. Tiles are numbered along the innermost axis first.
class Tile {
 public:
  Tile(const Tiling& tiling, std::int64_t index);

  [[nodiscard]] const Shape& extents() const { return extents_; }
  [[nodiscard]] std::int64_t volume() const { return volume_; }

  /// The bytes from an operand's first element to this tile's.
  [[nodiscard]] std::int64_t offset(const Strides& strides) const {
    std::int64_t bytes = 0;
    for (std::size_t axis = 0; axis < origin_.size(); ++axis)
      bytes += origin_[axis] * strides[axis];
    return bytes;
  }

  /// Moves to the next tile. After the last, it returns false and is the first again.
  bool advance();

 private:
  void clip();

  const Tiling* tiling_;
  Shape origin_;
  Shape extents_;
  std::int64_t volume_ = 0;
};

/// The strides of a box whose elements are `step` bytes apart.
Strides packed_strides(const Shape& extents, std::int64_t step);

/// Copies a cache-sized box between two layouts.
void copy_box(BlockFunction copy, std::byte* target, const Strides& target_strides,
              const std::byte* source, const Strides& source_strides, const Shape& extents);

}  // namespace tenon::cpu
