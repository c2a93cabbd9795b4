// Chooses a reduction's leaves.
#include "engine/leaves.hpp"

#include <algorithm>

namespace tenon::cpu {
namespace {

/// The size of a leaf that is folded where it lies. It and the next fit the second-level cache.
constexpr std::int64_t direct_bytes = 64 << 10;
/// A leaf with many outputs still has this many rows, which makes up for merging its states.
constexpr std::int64_t fewest_rows = 16;

/// Grows both tilings along the input's axes, in the order in which those lie in memory.
void grow(Leaves& leaves, std::int64_t limit) {
  const auto distance = [](const Space& space, std::size_t axis) {
    if (axis == space.tiling.rank) return INT64_MAX;
    return space.input().strides[axis] == 0 ? INT64_MAX - 1 : space.input().strides[axis];
  };
  Tiling& kept = leaves.kept.tiling;
  Tiling& reduced = leaves.reduced.tiling;
  std::fill_n(kept.extents.begin(), kept.rank, 1);
  std::fill_n(reduced.extents.begin(), reduced.rank, 1);
  for (std::size_t k = 0, r = 0; k < kept.rank || r < reduced.rank;) {
    if (distance(leaves.kept, k) < distance(leaves.reduced, r)) {
      kept.grow(k++, limit / std::max(fewest_rows, reduced.volume()));
    } else {
      reduced.grow(r++, limit / kept.volume());
    }
  }
}

/// Lets rows run as they lie in the input if they can, and otherwise along the longer side.
void orient(Leaves& leaves) {
  for (const bool along : {true, false}) {
    leaves.along = along;
    const Space& inner = leaves.inner();
    const Space& outer = leaves.outer();
    leaves.row_stride = outer.tiling.flat_stride(outer.input());
    if (leaves.row_stride && inner.tiling.volume() > 1 && inner.tiling.is_dense(inner.input())) {
      return;
    }
  }
  leaves.row_stride.reset();
  leaves.along = leaves.reduced.tiling.volume() > leaves.kept.tiling.volume();
}

std::int64_t distance_to_next(const Leaves& leaves) {
  for (const Space* space : {&leaves.reduced, &leaves.kept}) {
    for (std::size_t axis = 0; axis < space->tiling.rank; ++axis) {
      if (space->tiling.spans(axis)) continue;
      return space->tiling.extents[axis] * space->input().strides[axis];
    }
  }
  return 0;
}

}  // namespace

Space::Space(const Reduction& reduction, bool reduced) {
  const TenonTensor& from = reduction.input;
  const TenonTensor& to = reduction.output;
  auto& [source, target] = operands;
  source.point_at(from);
  target.point_at(to);
  for (int axis = from.rank - 1, to_axis = to.rank; axis >= 0; --axis) {
    if (!reduction.axes[axis] || to.rank == from.rank) --to_axis;
    if (reduction.axes[axis] != reduced || from.shape[axis] == 1) continue;
    // An empty input has no terms, and strides that mean nothing.
    if (from.count == 0 && reduced) continue;
    source.strides[tiling.rank] = from.count == 0 ? 0 : from.strides[axis] * source.element_size;
    target.strides[tiling.rank] = reduced ? 0 : to.strides[to_axis] * target.element_size;
    tiling.sizes[tiling.rank++] = from.shape[axis];
  }
  tiling.simplify(operands);
}

Leaves::Leaves(Target chosen, const Reduction& source)
    : target(chosen),
      reduction(source),
      kept(source, false),
      reduced(source, true),
      first(kept.input().data +
            (reduced.input().data - static_cast<std::byte*>(source.input.data))),
      widest(kept.input().element_size) {
  DType from{source.input.dtype};
  for (const DType to : {source.operand, source.reducer.element}) {
    if (to == from) continue;
    const auto size = static_cast<std::int64_t>(size_of(to));
    casts[cast_count++] = {cast_function(target, to, from),
                           static_cast<std::int64_t>(size_of(from)), size};
    widest = std::max(widest, size);
    from = to;
  }

  if (cast_count == 0) {
    grow(*this, direct_bytes / widest);
    orient(*this);
  }
  if (!row_stride) {
    grow(*this, buffered_elements);
    orient(*this);
  }
  ahead = distance_to_next(*this);
}

}  // namespace tenon::cpu
