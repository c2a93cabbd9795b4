// Simplifies a batch of products, and shares it out among the runtime's threads.
#include "matmul/batches.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "copy/axes.hpp"
#include "copy/merging.hpp"
#include "matmul/constants.hpp"
#include "matmul/conversion.hpp"
#include "matmul/multiplier.hpp"
#include "matmul/unplanned.hpp"

namespace tenon::cpu {
namespace {

using Batch = std::span<BatchAxis>;

/// The work that pays for another thread, and for a task more than one for each.
constexpr double cycles_per_thread = 7'000;
constexpr double cycles_per_task = 2'000'000;
/// What a product costs beside its arithmetic.
constexpr double cycles_per_product = 60;
constexpr std::int64_t most_sliced_results = 16 << 10;

/// Makes `inner` cover `outer` too, if one stride walks both.
bool merge(BatchAxis& inner, const BatchAxis& outer) {
  if (inner.count == 1) {
    inner = outer;
    return true;
  }
  if (outer.stride != inner.stride * inner.count) return false;
  inner.count *= outer.count;
  return true;
}

/// Takes an axis into the product, if only one factor moves along it: more rows, or more columns.
bool absorb(Product& p, const BatchAxis& axis) {
  BatchAxis rows{p.rows, {p.left.line_stride, 0, p.result.row_stride, p.addend.row_stride}};
  BatchAxis columns{p.columns,
                    {0, p.right.line_stride, p.result.column_stride, p.addend.column_stride}};
  if (!(axis.stride.right == 0 && merge(rows, axis)) &&
      !(axis.stride.left == 0 && merge(columns, axis))) {
    return false;
  }
  p.rows = rows.count;
  p.left.line_stride = rows.stride.left;
  p.result.row_stride = rows.stride.result;
  p.addend.row_stride = rows.stride.addend;
  p.columns = columns.count;
  p.right.line_stride = columns.stride.right;
  p.result.column_stride = columns.stride.result;
  p.addend.column_stride = columns.stride.addend;
  return true;
}

/// Makes the products as few and as large as it can. Returns the axes that remain.
Batch simplify(Product& p, Batch batch) {
  const auto distance = [](const BatchAxis& axis) { return std::abs(axis.stride.result); };
  std::size_t kept = 0;
  for (const BatchAxis& axis : batch.first(sort_and_merge(batch, distance, merge))) {
    if (axis.count != 1 && !absorb(p, axis)) batch[kept++] = axis;
  }
  if (kept == 0 || p.rows > 1 || p.columns > 1) return batch.first(kept);
  const auto& [count, stride] = batch.front();
  p.paired = true;
  p.columns = count;
  p.left.line_stride = stride.left;
  p.right.line_stride = stride.right;
  p.result.column_stride = stride.result;
  p.addend.column_stride = stride.addend;
  return batch.subspan(1, kept - 1);
}

std::int64_t count_of(Batch batch) {
  return std::transform_reduce(batch.begin(), batch.end(), std::int64_t{1}, std::multiplies(),
                               [](const BatchAxis& axis) { return axis.count; });
}

/// Calls `visit(index, offsets, run)` for each run along the first axis, in a range of the batch.
template <class Visit>
void for_each_run(Batch batch, std::int64_t begin, std::int64_t end, const Visit& visit) {
  const BatchAxis first = batch.empty() ? BatchAxis{1, {}} : batch.front();
  for (std::int64_t index = begin; index < end;) {
    Offsets offsets{};
    std::int64_t rest = index;
    for (const auto& [count, stride] : batch) {
      offsets = offsets + (stride * (rest % count));
      rest /= count;
    }
    const std::int64_t stop = std::min(end, index - (index % first.count) + first.count);
    visit(index, offsets, BatchAxis{stop - index, first.stride});
    index = stop;
  }
}

std::int64_t count_within(double wanted, std::int64_t most) {
  return static_cast<std::int64_t>(std::clamp(wanted, 1.0, static_cast<double>(most)));
}

/// Calls `body(task, workspace)` for every task. Each thread takes the next when it is free, so one
/// that is interrupted holds nobody up.
template <class Body>
void run_tasks(const Context& context, std::int64_t threads, std::int64_t tasks,
               std::int64_t workspace_size, const Body& body) {
  constexpr std::int64_t stack_size = 16 << 10;
  threads = std::min(threads, tasks);
  std::byte* const memory =
      workspace_size > stack_size
          ? context.scratch<std::byte>(static_cast<std::size_t>(threads * workspace_size))
          : nullptr;
  std::atomic<std::int64_t> next = threads;
  const auto work = [&](std::int64_t begin, std::int64_t end) {
    alignas(64) std::byte stack[stack_size];
    std::byte* const workspace = memory != nullptr ? memory + (begin * workspace_size) : stack;
    for (std::int64_t task = begin; task < end; ++task) body(task, workspace);
    if (tasks == threads) return;
    for (std::int64_t task = next++; task < tasks; task = next++) body(task, workspace);
  };
  if (threads == 1) {
    work(0, 1);
  } else {
    context.parallel_for(threads, 1, work);
  }
}

/// How many slices of the inner axis are summed apart. With few results, only they give threads
/// enough to do. It must not depend on the thread count.
std::int64_t slice_count(const Product& p, std::int64_t products, double cycles) {
  constexpr std::int64_t least_depth = 512;
  constexpr std::int64_t most_slices = 64;
  const std::int64_t results = products * p.rows * p.columns;
  // Whole long lines are the best way to read a matrix that meets a vector.
  if (p.depth < 2 * least_depth || results > most_sliced_results ||
      p.depth < std::max(p.rows, p.columns) * 4) {
    return 1;
  }
  const std::int64_t most =
      std::min({most_slices, p.depth / least_depth, 16 * most_sliced_results / results});
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(count_within(cycles / cycles_per_thread, most))));
}

/// Sums each slice into a matrix of its own, and then adds those up as a binary tree.
void multiply_in_slices(Target target, const Context& context, const Product& product, Batch batch,
                        std::int64_t slices, std::int64_t threads) {
  const DType working = working_dtype(product.dtype);
  const std::int64_t products = count_of(batch);
  const std::int64_t row_size = product.columns * bytes_of(working);
  const std::int64_t matrix_size = product.rows * row_size;
  // Whole cache lines, as threads write neighbouring slices.
  const std::int64_t slice_size = divide_up(products * matrix_size, 64) * 64;
  auto* const sums = context.scratch<std::byte>(static_cast<std::size_t>(slices * slice_size));

  Product partial = product;
  partial.result = {sums, row_size, bytes_of(working)};
  partial.result_dtype = working;
  const Multiplier multiplier(target, partial);
  const std::int64_t depth = divide_up(product.depth, slices);
  const std::int64_t cells = divide_up(threads, slices);
  const Multiplier::Grid grid = multiplier.grid(cells);
  run_tasks(context, threads, slices * cells, multiplier.workspace_size(),
            [&](std::int64_t task, std::byte* workspace) {
              const std::int64_t slice = task / cells;
              Multiplier::Part part = multiplier.cell(grid, task % cells);
              part.depth = {slice * depth, std::min((slice + 1) * depth, product.depth)};
              for_each_run(batch, 0, products,
                           [&](std::int64_t index, Offsets offsets, BatchAxis run) {
                             offsets.result = (slice * slice_size) + (index * matrix_size);
                             run.stride.result = matrix_size;
                             multiplier.run(offsets, part, workspace, run);
                           });
            });

  for (std::int64_t half = slices / 2; half > 0; half /= 2) {
    for (std::int64_t slice = 0; slice < half; ++slice) {
      updates_for(target, working)
          .add(sums + (slice * slice_size), sums + ((slice + half) * slice_size),
               products * product.rows * product.columns);
    }
  }
  const Conversion convert{target, product.result_dtype, working, working};
  for_each_run(
      batch, 0, products, [&](std::int64_t index, const Offsets& offsets, const BatchAxis& run) {
        for (std::int64_t i = 0; i < run.count; ++i) {
          Block<std::byte> result = product.result;
          result.data += offsets.result + (i * run.stride.result);
          convert(result, {sums + ((index + i) * matrix_size), row_size, bytes_of(working)},
                  product.rows, product.columns);
        }
      });
}

/// The elements that are consecutive in each of the result's rows, or in each column.
std::int64_t run_length(const Product& p) {
  const std::int64_t size = bytes_of(p.result_dtype);
  if (p.result.column_stride == size) return p.columns;
  return p.result.row_stride == size ? p.rows : 1;
}

}  // namespace

void multiply(Target target, const Context& context, Product& product, std::span<BatchAxis> batch,
              TenonTensor& right, Epilogue& epilogue) {
  if (!batch.empty()) batch = simplify(product, batch);
  if (product.kept_panels == nullptr) {
    if (batch.empty() && multiply_unplanned(target, product)) return;
    if (std::ranges::all_of(batch, [](const BatchAxis& axis) { return axis.stride.right == 0; })) {
      keep_panels(target, context, right, product);
    }
  }
  // Each block pays for a plan of the epilogue. Smaller results stay in the cache anyway.
  if (product.rows * product.columns > most_sliced_results) {
    product.epilogue = epilogue.take_over(run_length(product));
  }
  const std::int64_t products = count_of(batch);
  const Multiplier multiplier(target, product);
  const double cycles = (multiplier.cycles() + cycles_per_product) * static_cast<double>(products);
  if (cycles < cycles_per_thread && batch.empty() && multiplier.workspace_size() == 0) {
    multiplier.run({}, multiplier.whole(), nullptr);
    return;
  }
  const std::int64_t threads =
      count_within(cycles / cycles_per_thread, tenon_thread_count(context.raw()->runtime));
  if (const std::int64_t slices = slice_count(product, products, cycles); slices > 1) {
    multiply_in_slices(target, context, product, batch, slices, threads);
    return;
  }

  // A task is a range of the batch, or one cell of such a range's results.
  const std::int64_t wanted =
      threads == 1
          ? 1
          : threads * count_within(cycles / cycles_per_task / static_cast<double>(threads), 8);
  const std::int64_t ranges = products >= 8 * wanted ? wanted : products;
  const std::int64_t cells = ranges >= 4 * threads ? 1 : wanted / std::gcd(wanted, ranges);
  const Multiplier::Grid grid = multiplier.grid(cells);
  run_tasks(context, threads, ranges * cells, multiplier.workspace_size(),
            [&](std::int64_t task, std::byte* workspace) {
              const Multiplier::Part part =
                  cells == 1 ? multiplier.whole() : multiplier.cell(grid, task % cells);
              const auto start = [&](std::int64_t range) {
                return (products / ranges * range) + std::min(range, products % ranges);
              };
              for_each_run(
                  batch, start(task / cells), start((task / cells) + 1),
                  [&](std::int64_t /*index*/, const Offsets& offsets, const BatchAxis& run) {
                    multiplier.run(offsets, part, workspace, run);
                  });
            });
}

}  // namespace tenon::cpu
