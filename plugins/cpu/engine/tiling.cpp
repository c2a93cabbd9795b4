// The index arithmetic that the elementwise engine and reductions share.
#include "engine/tiling.hpp"

#include <utility>

#include "copy/merging.hpp"

namespace tenon::cpu {
namespace {

std::int64_t tiles_along(const Tiling& tiling, std::size_t axis) {
  return tiling.spans(axis) ? 1 : (tiling.sizes[axis] - 1) / tiling.extents[axis] + 1;
}

/// One axis of a box, with its strides in the operand and when packed.
struct Side {
  std::int64_t extent;
  std::int64_t stride;
  std::int64_t packed;
};

/// Calls `copy(offset, packed_offset, rows, columns)` for each matrix in a box.
template <class Copy>
void for_each_matrix(const Operand& operand, std::int64_t offset,
                     std::span<const std::int64_t> extents, const Copy& copy) {
  // The two longest sides make the matrix, and a loop takes the others.
  Side columns{1, 0, 0};
  Side rows{1, 0, 0};
  std::array<Side, TENON_MAX_RANK> others;
  std::size_t other_count = 0;
  std::int64_t matrices = 1;
  std::int64_t packed = operand.element_size;
  for (std::size_t axis = 0; axis < extents.size();) {
    Side side{extents[axis], operand.strides[axis], packed};
    while (++axis < extents.size() && operand.strides[axis] == side.stride * side.extent) {
      side.extent *= extents[axis];
    }
    packed *= side.extent;
    if (side.extent > columns.extent) std::swap(side, columns);
    if (side.extent > rows.extent) std::swap(side, rows);
    if (side.extent > 1) others[other_count++] = side;
    matrices *= side.extent;
  }
  if (rows.extent > 1 && rows.packed < columns.packed) std::swap(rows, columns);

  for (std::int64_t matrix = 0; matrix < matrices; ++matrix) {
    std::int64_t start = offset;
    std::int64_t packed_start = 0;
    std::int64_t rest = matrix;
    for (const Side& side : std::span(others.data(), other_count)) {
      start += rest % side.extent * side.stride;
      packed_start += rest % side.extent * side.packed;
      rest /= side.extent;
    }
    copy(start, packed_start, rows, columns);
  }
}

}  // namespace

void Tiling::simplify(std::span<Operand> operands) {
  const PerAxis& leader = operands.front().strides;
  const auto exchange = [&](std::size_t a, std::size_t b) {
    std::swap(sizes[a], sizes[b]);
    for (Operand& operand : operands) std::swap(operand.strides[a], operand.strides[b]);
  };
  // An axis along which the leader repeats goes outermost.
  const auto distance = [&](std::size_t axis) {
    return leader[axis] == 0 ? INT64_MAX : leader[axis];
  };
  const auto merge = [&](std::size_t inner, std::size_t outer) {
    const bool continues = std::ranges::all_of(operands, [&](const Operand& operand) {
      return operand.strides[outer] == operand.strides[inner] * sizes[inner];
    });
    if (continues) sizes[inner] *= sizes[outer];
    return continues;
  };
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (leader[axis] >= 0) continue;
    for (Operand& operand : operands) {
      operand.data += (sizes[axis] - 1) * operand.strides[axis];
      operand.strides[axis] *= -1;
    }
  }
  if (rank == 0) {
    sizes[rank++] = 1;
    for (Operand& operand : operands) operand.strides[0] = 0;
  }
  rank = sort_and_merge(rank, distance, exchange, merge);
  std::fill_n(extents.begin(), rank, 1);
}

std::int64_t Tiling::tile_count() const {
  std::int64_t product = 1;
  for (std::size_t axis = 0; axis < rank; ++axis) product *= tiles_along(*this, axis);
  return product;
}

void Tiling::grow(std::size_t axis, std::int64_t limit) {
  // A multiple of this many elements is whole cache lines and whole vectors.
  constexpr std::int64_t unit = 64;
  const std::int64_t least = std::exchange(extents[axis], 1);
  const std::int64_t others = volume();
  std::int64_t extent = sizes[axis];
  if (extent * others > limit) {
    extent = limit / others;
    if (extent > unit) extent -= extent % unit;
  }
  extents[axis] = std::max(extent, least);
}

void Tiling::grow_in_order(std::size_t axes, std::int64_t limit) {
  for (std::size_t axis = 0; axis < axes; ++axis) {
    grow(axis, limit);
    if (!spans(axis)) return;
  }
}

Tile::Tile(const Tiling& tiling, std::int64_t index) : tiling_(&tiling) {
  for (std::size_t axis = 0; axis < tiling.rank; ++axis) {
    origin_[axis] = 0;
    if (index == 0) continue;
    const std::int64_t count = tiles_along(tiling, axis);
    origin_[axis] = index % count * tiling.extents[axis];
    index /= count;
  }
  clip();
}

void gather(Target target, std::byte* packed, const Operand& operand, std::int64_t offset,
            std::span<const std::int64_t> extents) {
  const BlockFunction copy = block_function(target, operand.element_size);
  for_each_matrix(operand, offset, extents,
                  [&](std::int64_t from, std::int64_t to, const Side& rows, const Side& columns) {
                    copy({packed + to, rows.packed, columns.packed},
                         {operand.data + from, rows.stride, columns.stride}, rows.extent,
                         columns.extent);
                  });
}

void scatter(Target target, const Operand& operand, std::int64_t offset, const std::byte* packed,
             std::span<const std::int64_t> extents) {
  const BlockFunction copy = block_function(target, operand.element_size);
  for_each_matrix(operand, offset, extents,
                  [&](std::int64_t to, std::int64_t from, const Side& rows, const Side& columns) {
                    copy({operand.data + to, rows.stride, columns.stride},
                         {packed + from, rows.packed, columns.packed}, rows.extent, columns.extent);
                  });
}

}  // namespace tenon::cpu
