// Orders and merges the axes of a gather or scatter, and shares one of them among threads.
#include "index/walk.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "copy/axes.hpp"
#include "copy/merging.hpp"
#include "engine/parallel.hpp"
#include "engine/whole_call.hpp"
#include "index/loops.hpp"

namespace tenon::cpu {
namespace {

/// The bytes of the dense tensor that are worth a thread.
constexpr std::int64_t grain_bytes = 64 << 10;

struct Level : IndexAxis {
  /// The stride of the tensor that is written.
  std::int64_t distance;
  /// Whether one thread must take the whole axis, in order.
  bool serial;
};

/// The axes from the innermost on, of which there are at least two.
class Levels {
 public:
  Levels(const IndexWalk& walk, bool scatters) {
    const TenonTensor& dense = *walk.dense.raw();
    const std::int64_t size = element_size(walk.dense);
    for (auto axis = static_cast<std::size_t>(dense.rank); axis-- > 0;) {
      if (dense.shape[axis] == 1) continue;
      const bool indexed = axis == walk.axis;
      const std::int64_t table = stride_of(walk.table, axis) * size;
      levels_[count_++] = {{.count = dense.shape[axis],
                            .dense = dense.strides[axis] * size,
                            .table = indexed ? 0 : table,
                            .index = stride_of(walk.indices, axis)},
                           std::abs(scatters ? table : dense.strides[axis] * size),
                           scatters && indexed};
    }
    count_ = sort_and_merge(all(), [](const Level& level) { return level.distance; }, merge);
    while (count_ < 2) levels_[count_++] = {{1, 0, 0, 0}, 0, false};
  }

  static std::int64_t stride_of(const Tensor& x, std::size_t axis) {
    return x.raw()->shape[axis] == 1 ? 0 : x.raw()->strides[axis];
  }

  [[nodiscard]] std::span<Level> all() { return {levels_.data(), count_}; }

  /// The outermost axis that is long enough to share evenly, or else the longest that can be
  /// shared.
  [[nodiscard]] std::size_t to_share(std::int64_t threads) const {
    const auto merit = [&](const Level& level) {
      return level.serial ? 0 : std::min(level.count, 8 * threads);
    };
    std::size_t best = 0;
    for (std::size_t i = 1; i < count_; ++i) {
      if (merit(levels_[i]) >= merit(levels_[best])) best = i;
    }
    return best;
  }

 private:
  static bool merge(Level& inner, const Level& outer) {
    const bool continues =
        !inner.serial && !outer.serial && outer.dense == inner.dense * inner.count &&
        outer.table == inner.table * inner.count && outer.index == inner.index * inner.count;
    if (continues) inner.count *= outer.count;
    return continues;
  }

  std::size_t count_ = 0;
  std::array<Level, max_rank> levels_;
};

IndexPlane advanced(IndexPlane plane, const IndexAxis& axis, std::int64_t steps) {
  plane.dense += steps * axis.dense;
  plane.table += steps * axis.table;
  plane.indices += steps * axis.index;
  return plane;
}

void visit(IndexLoop loop, const IndexPlane& plane, std::span<const Level> outer) {
  if (outer.empty()) return loop(plane);
  for (std::int64_t i = 0; i < outer.back().count; ++i) {
    visit(loop, advanced(plane, outer.back(), i), outer.first(outer.size() - 1));
  }
}

void run(const IndexWalk& walk, bool scatters, IndexLoop loop, StreamFunction stream) {
  TenonRuntime* const runtime = walk.dense.raw()->runtime;
  const std::int64_t size = element_size(walk.dense);
  const IndexPlane origin{.dense = address_of(walk.dense),
                          .table = address_of(walk.table),
                          .indices = address_of<const std::int64_t>(walk.indices),
                          .rows = {},
                          .columns = {},
                          .length = walk.table.raw()->shape[walk.axis],
                          .stride = Levels::stride_of(walk.table, walk.axis) * size,
                          .stream = stream};
  Levels levels(walk, scatters);
  const std::int64_t threads = tenon_thread_count(runtime);
  const std::size_t shared = levels.to_share(threads);
  const Level whole = levels.all()[shared];
  std::int64_t grain = divide_up(grain_bytes / size, walk.dense.size() / whole.count);
  // Cutting the innermost axis shortens every run, and threads would share cache lines.
  if (shared == 0) grain = std::max({grain, 256 / size, whole.count / threads});

  share_out(runtime, whole.count, grain, [&](std::int64_t begin, std::int64_t end) {
    Levels part = levels;
    const std::span<Level> axes = part.all();
    axes[shared].count = end - begin;
    IndexPlane plane = advanced(origin, whole, begin);
    plane.columns = static_cast<const IndexAxis&>(axes[0]);
    plane.rows = static_cast<const IndexAxis&>(axes[1]);
    visit(loop, plane, axes.subspan(2));
    if (stream != nullptr) finish_streaming();
  });
}

}  // namespace

void gather_elements(const IndexWalk& walk) {
  const std::int64_t size = element_size(walk.dense);
  const bool streams = walk.target != Target::baseline && worth_streaming(walk.dense.size() * size);
  run(walk, false, gather_loop(walk.dense.dtype()),
      streams ? stream_function(walk.target) : nullptr);
}

void scatter_elements(const IndexWalk& walk, bool add) {
  const DType dtype = walk.dense.dtype();
  run(walk, true, add ? scatter_add_loop(dtype) : scatter_loop(dtype), nullptr);
}

}  // namespace tenon::cpu
