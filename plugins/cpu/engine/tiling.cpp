// The index arithmetic that the elementwise engine and reductions share.
#include "engine/tiling.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace tenon::cpu {
namespace {

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a - 1) / b + 1; }

/// Leaves the entries at `axes`, in that order.
void select(Shape& values, const Shape& axes) {
  const Shape all = values;
  values = Shape{};
  for (const std::int64_t axis : axes) values.push_back(all[axis]);
}

/// One axis of a copy.
struct Move {
  std::int64_t extent;
  std::int64_t target_stride;
  std::int64_t source_stride;
};

void copy_matrices(BlockFunction copy, std::byte* target, const std::byte* source,
                   const Move& columns, const Move& rows, std::span<const Move> others) {
  if (others.empty()) {
    copy({target, rows.target_stride, columns.target_stride},
         {source, rows.source_stride, columns.source_stride}, rows.extent, columns.extent);
    return;
  }
  const Move& outer = others.back();
  for (std::int64_t i = 0; i < outer.extent; ++i) {
    copy_matrices(copy, target + i * outer.target_stride, source + i * outer.source_stride, columns,
                  rows, others.first(others.size() - 1));
  }
}

}  // namespace

void simplify(Shape& sizes, std::span<Operand> operands) {
  const Strides& leader = operands.front().strides;
  Shape order;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    order.push_back(static_cast<std::int64_t>(axis));
    if (leader[axis] >= 0) continue;
    for (Operand& operand : operands) {
      operand.data += (sizes[axis] - 1) * operand.strides[axis];
      operand.strides[axis] *= -1;
    }
  }
  // An axis along which the leader repeats goes outermost.
  std::ranges::sort(order, {}, [&](std::int64_t axis) {
    return std::pair(leader[axis] == 0 ? INT64_MAX : leader[axis], axis);
  });

  Shape kept;
  for (const std::int64_t axis : order) {
    const std::int64_t inner = kept.empty() ? 0 : kept[kept.size() - 1];
    const auto continues = [&](const Operand& operand) {
      return operand.strides[axis] == operand.strides[inner] * sizes[inner];
    };
    if (!kept.empty() && std::ranges::all_of(operands, continues)) {
      sizes[inner] *= sizes[axis];
    } else {
      kept.push_back(axis);
    }
  }
  select(sizes, kept);
  for (Operand& operand : operands) select(operand.strides, kept);
  if (kept.empty()) {
    sizes.push_back(1);
    for (Operand& operand : operands) operand.strides.push_back(0);
  }
}

Tiling::Tiling(const Shape& space) : sizes(space) {
  while (extents.size() < sizes.size()) extents.push_back(1);
}

std::int64_t Tiling::volume() const {
  std::int64_t product = 1;
  for (const std::int64_t extent : extents) product *= extent;
  return product;
}

std::int64_t Tiling::tile_count() const {
  std::int64_t product = 1;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    product *= divide_up(sizes[axis], extents[axis]);
  }
  return product;
}

void Tiling::grow(std::size_t axis, std::int64_t limit) {
  // A multiple of this many elements is whole cache lines and whole vectors.
  constexpr std::int64_t unit = 64;
  std::int64_t extent = limit / (volume() / extents[axis]);
  if (extent > unit && extent < sizes[axis]) extent -= extent % unit;
  extents[axis] = std::clamp(extent, extents[axis], sizes[axis]);
}

std::optional<std::int64_t> Tiling::flat_stride(const Operand& operand) const {
  std::optional<std::int64_t> stride;
  std::int64_t next = 0;
  bool whole = true;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (extents[axis] == 1) continue;
    if (stride && !(whole && operand.strides[axis] == next)) return {};
    if (!stride) stride = operand.strides[axis];
    next = operand.strides[axis] * extents[axis];
    whole = extents[axis] == sizes[axis];
  }
  return stride.value_or(operand.element_size);
}

Tile::Tile(const Tiling& tiling, std::int64_t index) : tiling_(&tiling) {
  for (std::size_t axis = 0; axis < tiling.sizes.size(); ++axis) {
    const std::int64_t count = index == 0 ? 1 : divide_up(tiling.sizes[axis], tiling.extents[axis]);
    origin_.push_back(index % count * tiling.extents[axis]);
    extents_.push_back(0);
    index /= count;
  }
  clip();
}

bool Tile::advance() {
  std::size_t axis = 0;
  for (; axis < origin_.size(); ++axis) {
    origin_[axis] += extents_[axis];
    if (origin_[axis] < tiling_->sizes[axis]) break;
    origin_[axis] = 0;
  }
  clip();
  return axis < origin_.size();
}

void Tile::clip() {
  volume_ = 1;
  for (std::size_t axis = 0; axis < origin_.size(); ++axis) {
    extents_[axis] = std::min(tiling_->extents[axis], tiling_->sizes[axis] - origin_[axis]);
    volume_ *= extents_[axis];
  }
}

Strides packed_strides(const Shape& extents, std::int64_t step) {
  Strides strides;
  for (const std::int64_t extent : extents) strides.push_back(std::exchange(step, step * extent));
  return strides;
}

void copy_box(BlockFunction copy, std::byte* target, const Strides& target_strides,
              const std::byte* source, const Strides& source_strides, const Shape& extents) {
  // The block function takes the two longest axes, and loops take the others.
  Move first{1, 0, 0};
  Move second{1, 0, 0};
  Move others[max_rank];
  std::size_t other_count = 0;
  for (std::size_t axis = 0; axis < extents.size();) {
    Move move{extents[axis], target_strides[axis], source_strides[axis]};
    while (++axis < extents.size() && target_strides[axis] == move.target_stride * move.extent &&
           source_strides[axis] == move.source_stride * move.extent) {
      move.extent *= extents[axis];
    }
    if (move.extent > first.extent) std::swap(move, first);
    if (move.extent > second.extent) std::swap(move, second);
    if (move.extent > 1) others[other_count++] = move;
  }
  if (second.extent > 1 && std::abs(second.target_stride) < std::abs(first.target_stride)) {
    std::swap(first, second);
  }
  copy_matrices(copy, target, source, first, second, {others, other_count});
}

}  // namespace tenon::cpu
