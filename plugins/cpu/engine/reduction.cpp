// Folds the leaves of each output tile, and merges their states as a binary tree.
#include "engine/reduction.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "engine/leaves.hpp"
#include "engine/parallel.hpp"
#include "engine/scratch.hpp"

namespace tenon::cpu {
namespace {

/// With fewer output tiles than this, each one's tree is cut into subtrees for the threads.
constexpr std::int64_t fewest_tasks = 128;
/// The elements that are worth another thread.
constexpr std::int64_t grain_elements = 32 << 10;

/// Folds leaves on one thread.
class Folder {
 public:
  explicit Folder(const Leaves& leaves) : leaves_(leaves), reducer_(leaves.reduction.reducer) {}

  /// The states of `outputs` over `count` leaves from `first`. They last until the next call.
  std::byte* fold(const Tile& outputs, std::int64_t first, std::int64_t count) {
    // As in a binary counter, a leaf merges once for each trailing one in its number.
    Tile terms(leaves_.reduced.tiling, first);
    std::size_t depth = 0;
    for (std::int64_t leaf = 0; leaf < count; ++leaf, terms.advance()) {
      fold_leaf(level(depth), outputs, terms);
      std::size_t merges = leaf + 1 == count ? depth : std::countr_one<std::uint64_t>(leaf);
      for (; merges > 0; --merges, --depth) {
        reducer_.merge(levels_[depth - 1], levels_[depth], outputs.volume());
      }
      ++depth;
    }
    return levels_[0];
  }

  void store(const Tile& outputs, const std::byte* states) {
    const Operand& output = leaves_.kept.output();
    const std::int64_t offset = outputs.offset(output);
    if (leaves_.kept.tiling.is_dense(output)) {
      leaves_.reduction.finish(output.data + offset, states, outputs.volume());
      return;
    }
    if (results_ == nullptr) {
      results_ = scratch_.buffer(leaves_.kept.tiling.volume() * output.element_size);
    }
    leaves_.reduction.finish(results_, states, outputs.volume());
    scatter(leaves_.target, output, offset, results_, outputs.extents());
  }

 private:
  std::byte* level(std::size_t depth) {
    if (depth == level_count_) {
      levels_[level_count_++] = scratch_.buffer(leaves_.kept.tiling.volume() * reducer_.state_size);
    }
    return levels_[depth];
  }

  /// Room for a leaf, other than that which `rows` are in.
  std::byte* buffer_beside(const Rows& rows) {
    std::byte*& buffer = buffers_[rows.data == buffers_[0] ? 1 : 0];
    if (buffer == nullptr) buffer = scratch_.buffer(leaves_.volume() * leaves_.widest);
    return buffer;
  }

  void fold_leaf(std::byte* states, const Tile& outputs, const Tile& terms) {
    if (leaves_.reduction.input.count == 0) {
      reducer_.across(states, {nullptr, 0, 0, outputs.volume()});
      return;
    }
    const Tile& inner = leaves_.along ? terms : outputs;
    const Tile& outer = leaves_.along ? outputs : terms;
    const std::int64_t offset =
        outputs.offset(leaves_.kept.input()) + terms.offset(leaves_.reduced.input());
    Rows rows{leaves_.first + offset, leaves_.row_stride.value_or(0), outer.volume(),
              inner.volume(), leaves_.ahead};
    if (!leaves_.row_stride) rows = pack(rows, inner, outer);
    for (const Leaves::Cast& stage : std::span(leaves_.casts.data(), leaves_.cast_count)) {
      rows = cast(rows, stage);
    }
    (leaves_.along ? reducer_.along : reducer_.across)(states, rows);
  }

  Rows pack(const Rows& rows, const Tile& inner, const Tile& outer) {
    Operand source;
    source.data = leaves_.first;
    source.element_size = leaves_.kept.input().element_size;
    PerAxis extents;
    std::size_t rank = 0;
    const auto append = [&](const Tile& tile, const Space& space) {
      for (std::size_t axis = 0; axis < space.tiling.rank; ++axis) {
        if (tile.extents()[axis] == 1) continue;
        extents[rank] = tile.extents()[axis];
        source.strides[rank++] = space.input().strides[axis];
      }
    };
    append(inner, leaves_.inner());
    append(outer, leaves_.outer());
    std::byte* buffer = buffer_beside(rows);
    gather(leaves_.target, buffer, source, rows.data - source.data, {extents.data(), rank});
    return {buffer, rows.length * source.element_size, rows.count, rows.length};
  }

  Rows cast(const Rows& rows, const Leaves::Cast& stage) {
    std::byte* buffer = buffer_beside(rows);
    const std::int64_t row_bytes = rows.length * stage.to_size;
    if (rows.row_stride == rows.length * stage.from_size) {
      stage.convert(buffer, rows.data, rows.count * rows.length);
    } else {
      for (std::int64_t row = 0; row < rows.count; ++row) {
        stage.convert(buffer + row * row_bytes, rows.data + row * rows.row_stride, rows.length);
      }
    }
    return {buffer, row_bytes, rows.count, rows.length};
  }

  ThreadScratch scratch_;
  const Leaves& leaves_;
  const Reducer& reducer_;
  /// The states of the subtrees that wait for a sibling.
  std::array<std::byte*, 64> levels_;
  std::size_t level_count_ = 0;
  std::array<std::byte*, 2> buffers_{};
  std::byte* results_ = nullptr;
};

// Inlined, its stack frame would weigh on the calls that need no plan.
[[gnu::noinline]] void reduce_by_leaves(Target target, const Reduction& reduction) {
  const Leaves plan(target, reduction);
  const Tiling& kept = plan.kept.tiling;
  const Tiling& reduced = plan.reduced.tiling;
  TenonRuntime* runtime = reduction.output.runtime;
  const std::int64_t tiles = kept.tile_count();
  const std::int64_t leaves = reduced.tile_count();
  const std::int64_t leaf_grain = 1 + (grain_elements - 1) / plan.volume();

  // A subtree has a power of two of leaves, so the tree is the same however it is cut.
  const auto subtree_leaves = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(
      std::max(leaf_grain, leaves / (1 + (fewest_tasks - 1) / tiles))));
  const std::int64_t subtrees = 1 + (leaves - 1) / subtree_leaves;
  if (subtrees == 1) {
    share_out(runtime, tiles, 1 + (leaf_grain - 1) / leaves,
              [&](std::int64_t begin, std::int64_t end) {
                Folder folder(plan);
                for (Tile outputs(kept, begin); begin < end; ++begin, outputs.advance()) {
                  folder.store(outputs, folder.fold(outputs, 0, leaves));
                }
              });
    return;
  }

  PlanScratch scratch;
  const Reducer& reducer = reduction.reducer;
  const std::int64_t state_bytes = kept.volume() * reducer.state_size;
  std::byte* partial = scratch.buffer(subtrees * tiles * state_bytes);
  const auto states = [&](std::int64_t subtree, std::int64_t tile) {
    return partial + (subtree * tiles + tile) * state_bytes;
  };
  share_out(runtime, subtrees * tiles, 1, [&](std::int64_t begin, std::int64_t end) {
    Folder folder(plan);
    for (std::int64_t task = begin; task < end; ++task) {
      const Tile outputs(kept, task % tiles);
      const std::int64_t first = task / tiles * subtree_leaves;
      std::copy_n(folder.fold(outputs, first, std::min(subtree_leaves, leaves - first)),
                  outputs.volume() * reducer.state_size, states(task / tiles, task % tiles));
    }
  });
  Folder folder(plan);
  Tile outputs(kept, 0);
  for (std::int64_t tile = 0; tile < tiles; ++tile, outputs.advance()) {
    for (std::int64_t gap = 1; gap < subtrees; gap *= 2) {
      for (std::int64_t left = 0; left + gap < subtrees; left += 2 * gap) {
        reducer.merge(states(left, tile), states(left + gap, tile), outputs.volume());
      }
    }
    folder.store(outputs, states(0, tile));
  }
}

}  // namespace

void reduce(Target target, const Reduction& reduction) {
  // The total of a few contiguous elements is a single row, with nothing to plan.
  const TenonTensor& input = reduction.input;
  const Reducer& reducer = reduction.reducer;
  alignas(std::max_align_t) std::byte state[64];
  if (reduction.output.count == 1 && input.count <= Leaves::buffered_elements &&
      (input.flags & TENON_TENSOR_CONTIGUOUS) != 0 && DType{input.dtype} == reduction.operand &&
      reduction.operand == reducer.element && reducer.state_size <= std::ssize(state)) {
    reducer.along(state, {static_cast<const std::byte*>(input.data), 0, 1, input.count});
    reduction.finish(reduction.output.data, state, 1);
  } else {
    reduce_by_leaves(target, reduction);
  }
}

}  // namespace tenon::cpu
