// Convolution as matrix products whose left factor is gathered a cache-sized tile at a time.
#include <algorithm>
#include <cstring>
#include <tenon/ops/axes.hpp>
#include <tenon/ops/conversion.hpp>
#include <tenon/ops/views.hpp>

#include "convolution/general.hpp"
#include "copy/axes.hpp"
#include "engine/queue.hpp"
#include "matmul/multiplier.hpp"

namespace tenon::cpu {
namespace {

/// The windows of dense images (N, ..., C) as a matrix, whose columns are the taps and channels.
class WindowMatrix {
 public:
  static constexpr std::int64_t most_rows = 64;
  static constexpr std::int64_t most_columns = 512;

  /// `x` is (G, N, ..., C), with at least one spatial axis.
  WindowMatrix(const Tensor& x, const AllSlides& slides)
      : x_(*x.raw()), slides_(slides), size_(element_size(x)), channels_(x.size(-1)) {}

  /// Fills a tile whose rows are `pitch` bytes apart.
  void gather(std::int64_t group, Interval rows, Interval columns, std::byte* tile,
              std::int64_t pitch) const {
    const std::size_t last = slides_.size() - 1;
    // Undilated taps of the last axis are adjacent, and are copied as one run with their channels.
    const std::int64_t run_taps = slides_[last].dilation == 1 ? slides_[last].taps : 1;
    const std::int64_t run = run_taps * channels_;
    const std::int64_t line = extent(last) * channels_;
    std::int64_t starts[most_rows][max_rank];
    std::int64_t images[most_rows];
    for (std::int64_t i = 0; i < rows.size(); ++i) {
      images[i] = decompose(rows.begin + i, &Slide::count, &Slide::stride, starts[i]);
    }
    for (std::int64_t column = columns.begin, count = 0; column < columns.end; column += count) {
      const std::int64_t skipped = column % run;
      count = std::min(run - skipped, columns.end - column);
      std::int64_t taps[max_rank];
      decompose(column / run * run_taps, &Slide::taps, &Slide::dilation, taps);
      for (std::int64_t i = 0; i < rows.size(); ++i) {
        const auto position = [&](std::size_t axis) {
          return starts[i][axis] + taps[axis] - slides_[axis].padding;
        };
        std::int64_t offset = (group * x_.strides[0]) + (images[i] * x_.strides[1]);
        bool is_inside = true;
        for (std::size_t axis = 0; axis < last && is_inside; ++axis) {
          is_inside = position(axis) >= 0 && position(axis) < extent(axis);
          if (is_inside) offset += position(axis) * x_.strides[axis + 2];
        }
        const std::int64_t first =
            (std::clamp(position(last), -run_taps, extent(last)) * channels_) + skipped;
        const std::int64_t begin = std::clamp<std::int64_t>(-first, 0, count);
        const std::int64_t end = is_inside ? std::clamp(line - first, begin, count) : begin;
        std::byte* const target = tile + (i * pitch) + ((column - columns.begin) * size_);
        if (end - begin < count) std::memset(target, 0, count * size_);
        if (end == begin) continue;
        std::memcpy(target + (begin * size_),
                    static_cast<const std::byte*>(x_.data) + ((offset + first + begin) * size_),
                    (end - begin) * size_);
      }
    }
  }

 private:
  [[nodiscard]] std::int64_t extent(std::size_t axis) const { return x_.shape[axis + 2]; }

  /// Splits a row-major index among the axes, and gives each digit times its step. Returns the
  /// rest.
  std::int64_t decompose(std::int64_t index, std::int64_t Slide::* count,
                         std::int64_t Slide::* step, std::int64_t* distances) const {
    for (std::size_t axis = slides_.size(); axis-- > 0; index /= slides_[axis].*count) {
      distances[axis] = index % (slides_[axis].*count) * (slides_[axis].*step);
    }
    return index;
  }

  const TenonTensor& x_;
  const AllSlides& slides_;
  std::int64_t size_;
  std::int64_t channels_;
};

}  // namespace

void convolve_by_tiles(const WholeCall& call, const AllSlides& slides) {
  const Tensor output = moveaxis(call.output(), -2, 0);
  const DType working = working_dtype(output.dtype());
  const auto prepared = [&](const Tensor& x) {
    return contiguous(astype(astype(x, output.dtype(), {.copy = false}), working, {.copy = false}));
  };
  const Tensor given = moveaxis(call.input(0), -2, 0);
  const Tensor x = prepared(slides.empty() ? expand_dims(given, 2) : given);
  const Tensor weight = prepared(moveaxis(call.input(1), -3, 0));
  const AllSlides axes = slides.empty() ? AllSlides(1) : slides;
  const WindowMatrix windows(x, axes);

  const std::int64_t groups = output.size(0);
  const std::int64_t outputs = output.size(-1);
  const std::int64_t rows = output.size() / groups / outputs;
  const std::int64_t depth = weight.size() / groups / outputs;
  const Tensor sums = call.runtime().empty({groups, rows, outputs}, working, Cpu{});
  if (const Tensor bias = call.input(2); bias.defined()) {
    tenon::copy(sums, expand_dims(prepared(bias), 1));
  } else {
    tenon::copy(sums, 0);
  }

  // A weight's gradient has few rows, which must still make several tasks.
  const std::int64_t tile_rows = std::min(divide_up(groups * rows, 8), WindowMatrix::most_rows);
  const std::int64_t tile_depth = divide_up(depth, divide_up(depth, WindowMatrix::most_columns));
  const std::int64_t blocks = divide_up(rows, tile_rows);
  const std::int64_t size = bytes_of(working);
  const std::int64_t pitch = (divide_up(tile_depth * size, 64) | 1) * 64;
  const Queue queue(call.raw()->runtime, groups * blocks);
  auto* const tiles = call.scratch<std::byte>(queue.workers() * tile_rows * pitch);
  const Multiplier multiplier(call.target,
                              {.rows = tile_rows,
                               .columns = outputs,
                               .depth = tile_depth,
                               .dtype = working,
                               .left = {tiles, working, pitch, size},
                               .right = {address_of(weight), working, size, outputs * size},
                               .result = {address_of(sums), outputs * size, size},
                               .addend = {address_of(sums), outputs * size, size}});
  auto* const workspaces = call.scratch<std::byte>(queue.workers() * multiplier.workspace_size());

  queue.run([&](int worker, std::int64_t task) {
    const std::int64_t group = task / blocks;
    const std::int64_t first = task % blocks * tile_rows;
    const Interval own{first, std::min(first + tile_rows, rows)};
    const std::int64_t tile = worker * tile_rows * pitch;
    const std::int64_t result = ((group * rows) + first) * outputs * size;
    for (std::int64_t k = 0; k < depth; k += tile_depth) {
      const Interval columns{k, std::min(k + tile_depth, depth)};
      windows.gather(group, own, columns, tiles + tile, pitch);
      multiplier.run({tile, ((group * depth) + k) * outputs * size, result, result},
                     multiplier.corner(own.size(), outputs, columns.size()),
                     workspaces + (worker * multiplier.workspace_size()));
    }
  });
  tenon::copy(output, reshape(sums, output.shape()));
}

}  // namespace tenon::cpu
