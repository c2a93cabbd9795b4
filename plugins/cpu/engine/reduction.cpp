// The kept axes and the reduced axes are tiled apart. A tile of each makes a leaf, which the
// reducer folds into one state per output; the leaves of one output tile merge as a binary tree.
#include "engine/reduction.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "engine/parallel.hpp"
#include "engine/scratch.hpp"
#include "engine/tiling.hpp"

namespace tenon::cpu {
namespace {

inline std::int64_t knob(const char* name, std::int64_t value) {
  const char* text = std::getenv(name);
  return text ? std::atoll(text) : value;
}

/// The most elements in a leaf that may need a buffer, and the most outputs in any.
const std::int64_t leaf_elements = knob("LEAF", 4096);
const std::int64_t leaf_outputs = knob("LEAFOUT", 1024);
/// The rows in a leaf whose columns are folded where they lie.
const std::int64_t leaf_rows = knob("LEAFROWS", 64);
/// Rows shorter than these do not fill the reducer's vectors, when folded along or across.
constexpr std::int64_t shortest_along = 64;
constexpr std::int64_t shortest_across = 16;
/// With fewer output tiles than this, each one's tree is cut into subtrees for the threads.
constexpr std::int64_t fewest_tasks = 128;
/// The elements that are worth another thread.
constexpr std::int64_t grain_elements = 32 << 10;

/// The axes of one kind. The operands are the input and, for kept axes, the output.
struct Space {
  Space(const Reduction& reduction, bool reduced) : tiling(describe(reduction, reduced)) {}

  [[nodiscard]] const Operand& input() const { return operands[0]; }
  [[nodiscard]] const Operand& output() const { return operands[1]; }

  std::array<Operand, 2> operands;
  Tiling tiling;

 private:
  Shape describe(const Reduction& reduction, bool reduced) {
    const auto start = [&](Operand& operand, const TenonTensor& tensor) {
      operand.data = static_cast<std::byte*>(tensor.data);
      operand.element_size = static_cast<std::int64_t>(size_of(DType{tensor.dtype}));
    };
    const TenonTensor& from = reduction.input;
    const TenonTensor& to = reduction.output;
    start(operands[0], from);
    start(operands[1], to);
    Shape sizes;
    for (int axis = from.rank - 1, to_axis = to.rank; axis >= 0; --axis) {
      if (!reduction.axes[axis] || to.rank == from.rank) --to_axis;
      if (reduction.axes[axis] != reduced || from.shape[axis] <= 1) continue;
      sizes.push_back(from.shape[axis]);
      operands[0].strides.push_back(from.count == 0 ? 0
                                                    : from.strides[axis] * input().element_size);
      operands[1].strides.push_back(reduced ? 0 : to.strides[to_axis] * output().element_size);
    }
    simplify(sizes, operands);
    return sizes;
  }
};

/// Grows both tilings along the input's axes in the order in which they lie in memory.
void choose_leaves(Space& kept, Space& reduced) {
  const auto stride = [](const Space& space, std::size_t axis) {
    if (axis == space.tiling.sizes.size()) return INT64_MAX;
    return space.input().strides[axis] == 0 ? INT64_MAX - 1 : space.input().strides[axis];
  };
  std::size_t next_kept = 0;
  std::size_t next_reduced = 0;
  while (next_kept < kept.tiling.sizes.size() || next_reduced < reduced.tiling.sizes.size()) {
    if (stride(kept, next_kept) < stride(reduced, next_reduced)) {
      kept.tiling.grow(next_kept++,
                       std::min(leaf_outputs, leaf_elements / reduced.tiling.volume()));
    } else {
      reduced.tiling.grow(next_reduced++, leaf_elements / kept.tiling.volume());
    }
  }
}

/// What all threads read.
struct Schedule {
  Schedule(Target chosen, const Reduction& source)
      : target(chosen), reduction(source), kept(source, false), reduced(source, true) {
    DType dtype{source.input.dtype};
    for (const DType next : {source.operand, source.reducer.element}) {
      if (next != dtype) casts[cast_count++] = cast_function(target, next, dtype);
      dtype = next;
      widest = std::max(widest, static_cast<std::int64_t>(size_of(next)));
    }

    choose_leaves(kept, reduced);
    const std::int64_t outputs = kept.tiling.volume();
    const std::int64_t terms = reduced.tiling.volume();
    if (terms >= shortest_along && reduced.tiling.is_dense(reduced.input())) {
      along = true;
    } else if (outputs >= shortest_across && kept.tiling.is_dense(kept.input())) {
      along = false;
    } else {
      along = terms > outputs;
    }
    const Space& inner = along ? reduced : kept;
    const Space& outer = along ? kept : reduced;
    if (inner.tiling.is_dense(inner.input())) row_stride = outer.tiling.flat_stride(outer.input());
    // Where the columns need no buffer, more rows only save merges.
    if (!along && row_stride && cast_count == 0 && terms == reduced.tiling.extents[0]) {
      reduced.tiling.grow(0, leaf_rows);
      row_stride = reduced.input().strides[0];
    }
  }

  Target target;
  const Reduction& reduction;
  Space kept;
  Space reduced;
  /// Reversing a space moves its start, and the input is reversed by both.
  const std::byte* first =
      kept.input().data + (reduced.input().data - static_cast<std::byte*>(reduction.input.data));
  std::array<CastFunction, 2> casts{};
  std::size_t cast_count = 0;
  std::int64_t widest = kept.input().element_size;
  /// Whether a leaf's rows run along the reduced axes, or along the kept ones.
  bool along = true;
  /// Set if the leaves are rows as they lie in the input.
  std::optional<std::int64_t> row_stride;
};

/// Folds leaves on one thread.
class Folder {
 public:
  explicit Folder(const Schedule& schedule)
      : schedule_(schedule), reducer_(schedule.reduction.reducer) {}

  /// The states of `outputs` over `count` leaves from `first`. They last until the next call.
  std::byte* fold(const Tile& outputs, std::int64_t first, std::int64_t count) {
    // As in a binary counter, a leaf merges once for each trailing one in its number.
    Tile terms(schedule_.reduced.tiling, first);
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
    const Operand& output = schedule_.kept.output();
    std::byte* target = output.data + outputs.offset(output.strides);
    if (schedule_.kept.tiling.is_dense(output)) {
      schedule_.reduction.finish(target, states, outputs.volume());
      return;
    }
    if (results_ == nullptr) {
      results_ = scratch_.buffer(schedule_.kept.tiling.volume() * output.element_size);
    }
    schedule_.reduction.finish(results_, states, outputs.volume());
    copy_box(block_function(schedule_.target, output.element_size), target, output.strides,
             results_, packed_strides(outputs.extents(), output.element_size), outputs.extents());
  }

 private:
  std::byte* level(std::size_t depth) {
    if (depth == level_count_) {
      levels_[level_count_++] =
          scratch_.buffer(schedule_.kept.tiling.volume() * reducer_.state_size);
    }
    return levels_[depth];
  }

  /// Room for a leaf. Two take turns, so that each stage can read the one before.
  std::byte* next_buffer(std::size_t& stage) {
    std::byte*& buffer = buffers_[stage++ % 2];
    if (buffer == nullptr) {
      buffer = scratch_.buffer(schedule_.kept.tiling.volume() * schedule_.reduced.tiling.volume() *
                               schedule_.widest);
    }
    return buffer;
  }

  void fold_leaf(std::byte* states, const Tile& outputs, const Tile& terms) {
    if (schedule_.reduction.input.count == 0) {
      reducer_.across(states, {nullptr, 0, 0, outputs.volume()});
      return;
    }
    const Operand& kept = schedule_.kept.input();
    const Operand& reduced = schedule_.reduced.input();
    const Tile& inner = schedule_.along ? terms : outputs;
    const Tile& outer = schedule_.along ? outputs : terms;
    Rows rows{schedule_.first + outputs.offset(kept.strides) + terms.offset(reduced.strides),
              schedule_.row_stride.value_or(0), outer.volume(), inner.volume()};
    std::size_t stage = 0;
    if (!schedule_.row_stride) rows = gather(next_buffer(stage), rows, inner, outer);
    if (schedule_.cast_count > 0) rows = cast(rows, stage);
    (schedule_.along ? reducer_.along : reducer_.across)(states, rows);
  }

  Rows gather(std::byte* buffer, const Rows& rows, const Tile& inner, const Tile& outer) const {
    Shape extents;
    Strides strides;
    const auto append = [&](const Tile& tile, const Space& space) {
      for (std::size_t axis = 0; axis < tile.extents().size(); ++axis) {
        if (tile.extents()[axis] == 1) continue;
        extents.push_back(tile.extents()[axis]);
        strides.push_back(space.input().strides[axis]);
      }
    };
    append(inner, schedule_.along ? schedule_.reduced : schedule_.kept);
    append(outer, schedule_.along ? schedule_.kept : schedule_.reduced);
    const std::int64_t size = schedule_.kept.input().element_size;
    copy_box(block_function(schedule_.target, size), buffer, packed_strides(extents, size),
             rows.data, strides, extents);
    return {buffer, rows.length * size, rows.count, rows.length};
  }

  Rows cast(Rows rows, std::size_t& stage) {
    DType dtype{schedule_.reduction.input.dtype};
    std::size_t index = 0;
    for (const DType next : {schedule_.reduction.operand, reducer_.element}) {
      if (next == dtype) continue;
      const CastFunction convert = schedule_.casts[index++];
      std::byte* buffer = next_buffer(stage);
      const auto row_bytes = static_cast<std::int64_t>(rows.length * size_of(next));
      if (rows.row_stride == static_cast<std::int64_t>(rows.length * size_of(dtype))) {
        convert(buffer, rows.data, rows.count * rows.length);
      } else {
        for (std::int64_t row = 0; row < rows.count; ++row) {
          convert(buffer + row * row_bytes, rows.data + row * rows.row_stride, rows.length);
        }
      }
      rows = {buffer, row_bytes, rows.count, rows.length};
      dtype = next;
    }
    return rows;
  }

  ThreadScratch scratch_;
  const Schedule& schedule_;
  const Reducer& reducer_;
  /// The states of the subtrees that wait for a sibling.
  std::array<std::byte*, 64> levels_;
  std::size_t level_count_ = 0;
  std::array<std::byte*, 2> buffers_{};
  std::byte* results_ = nullptr;
};

// Inlined, its stack frame would weigh on the calls that need no schedule.
[[gnu::noinline]] void reduce_by_leaves(Target target, const Reduction& reduction) {
  const Schedule schedule(target, reduction);
  const Tiling& kept = schedule.kept.tiling;
  const Tiling& reduced = schedule.reduced.tiling;
  TenonRuntime* runtime = reduction.output.runtime;
  const std::int64_t tiles = kept.tile_count();
  const std::int64_t leaves = reduction.input.count == 0 ? 1 : reduced.tile_count();
  const std::int64_t leaf_grain = 1 + (grain_elements - 1) / (kept.volume() * reduced.volume());

  // A subtree has a power of two of leaves, so the tree is the same however it is cut.
  const auto subtree_leaves = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(
      std::max(leaf_grain, leaves / (1 + (fewest_tasks - 1) / tiles))));
  const std::int64_t subtrees = 1 + (leaves - 1) / subtree_leaves;
  if (subtrees == 1) {
    share_out(runtime, tiles, 1 + (leaf_grain - 1) / leaves,
              [&](std::int64_t begin, std::int64_t end) {
                Folder folder(schedule);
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
    Folder folder(schedule);
    for (std::int64_t task = begin; task < end; ++task) {
      const Tile outputs(kept, task % tiles);
      const std::int64_t first = task / tiles * subtree_leaves;
      std::copy_n(folder.fold(outputs, first, std::min(subtree_leaves, leaves - first)),
                  outputs.volume() * reducer.state_size, states(task / tiles, task % tiles));
    }
  });
  Folder folder(schedule);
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
  // The total of a few contiguous elements is a single row, with nothing to schedule.
  const TenonTensor& input = reduction.input;
  const Reducer& reducer = reduction.reducer;
  alignas(std::max_align_t) std::byte state[64];
  if (reduction.output.count == 1 && input.count <= leaf_elements &&
      (input.flags & TENON_TENSOR_CONTIGUOUS) != 0 && DType{input.dtype} == reduction.operand &&
      reduction.operand == reducer.element && reducer.state_size <= std::ssize(state)) {
    reducer.along(state, {static_cast<const std::byte*>(input.data), 0, 1, input.count});
    reduction.finish(reduction.output.data, state, 1);
  } else {
    reduce_by_leaves(target, reduction);
  }
}

}  // namespace tenon::cpu
