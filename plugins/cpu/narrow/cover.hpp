// Shares a product with panels out among threads, and walks each one's part in pieces that fit the
// caches.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <span>

#include "engine/queue.hpp"
#include "engine/whole_call.hpp"
#include "matmul/sizes.hpp"
#include "narrow/panels.hpp"

namespace tenon::cpu {

/// So many stretches are unpacked at once, and stay in the first-level cache.
inline constexpr std::int64_t chunk_stretches = 16;

/// A matrix whose rows are the result's columns. It is in panels already, or is put so on the way.
class PanelSource {
 public:
  /// `fill(target, panel, first, count)` writes some stretches of a panel.
  using Fill = std::function<void(std::byte*, std::int64_t, std::int64_t, std::int64_t)>;

  PanelSource(int encoding, std::int64_t rows, std::int64_t depth)
      : columns(rows),
        panels(divide_up(rows, panel_rows)),
        stretches(divide_up(depth, stretch)),
        encoding_(in_blocks(encodings::all[encoding])) {}

  void use(const std::byte* interleaved) { ready_ = interleaved; }
  /// The panels of a frozen tensor are made once, and kept.
  void make(const WholeCall& call, const Tensor& source, std::int64_t variant, Fill fill);

  [[nodiscard]] bool is_ready() const { return ready_ != nullptr; }
  [[nodiscard]] std::int64_t stretches_in_block() const { return encoding_.elements / stretch; }
  [[nodiscard]] std::int64_t bytes(std::int64_t count) const {
    return count * stretch / encoding_.elements * encoding_.bytes * panel_rows;
  }
  /// Unless it is ready, `count` is at most a chunk, which `buffer` then gets.
  const std::byte* read(std::int64_t panel, std::int64_t first, std::int64_t count,
                        std::byte* buffer) const {
    if (is_ready()) return ready_ + bytes((panel * stretches) + first);
    fill_(buffer, panel, first, count);
    return buffer;
  }

  std::int64_t columns;
  std::int64_t panels;
  std::int64_t stretches;

 private:
  encodings::Encoding encoding_;
  const std::byte* ready_ = nullptr;
  Fill fill_;
};

inline void PanelSource::make(const WholeCall& call, const Tensor& source, std::int64_t variant,
                              Fill fill) {
  fill_ = std::move(fill);
  ready_ = call.derived<std::byte>(
      source, "cpu.narrow_panels", {variant}, static_cast<std::size_t>(panels * bytes(stretches)),
      [&](std::byte* memory) {
        call.parallel_for(panels, 1, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t panel = begin; panel < end; ++panel)
            fill_(memory + (panel * bytes(stretches)), panel, 0, stretches);
        });
      });
}

/// The most rows that meet one unpacked chunk. It is a multiple of every tile's rows.
inline constexpr std::int64_t most_cell_rows = 192;

/// So many panels take turns at each chunk, whose activations then stay in the second-level cache.
inline constexpr std::int64_t panels_together = 4;

/// One thread's memory.
template <class Sum>
struct PanelWorkspace {
  UnpackedStretch unpacked[chunk_stretches];
  alignas(64) Sum sums[panels_together][most_cell_rows * panel_rows];
  alignas(64) float widened[chunk_stretches * stretch * panel_rows];
  alignas(64) std::byte staged[chunk_stretches * 40 * panel_rows];
};

/// The results of some rows and one panel.
template <class Sum>
struct PanelCell {
  Sum* sums;
  std::int64_t row;
  std::int64_t rows;
  std::int64_t column;
  std::int64_t columns;
};

/// For each cell, clears the sums, calls `add(workspace, cell, blocks, first, count)` for up to
/// `chunk` stretches at a time, and then `store(cell)`. No value depends on the number of
/// threads.
template <class Sum, class Add, class Store>
void cover_panels(const WholeCall& call, const PanelSource& weight, std::int64_t rows,
                  std::int64_t chunk, const Add& add, const Store& store) {
  // In stretches of a panel that meet a tile: the work that pays for a thread, and for a further
  // task.
  constexpr std::int64_t least_of_thread = 128;
  constexpr std::int64_t least_of_task = 1024;
  constexpr std::int64_t row_unit = 24;
  const std::int64_t height = round_up(divide_up(rows, divide_up(rows, most_cell_rows)), row_unit);
  const std::int64_t cells = divide_up(rows, height) * weight.panels;
  const std::int64_t work = weight.panels * weight.stretches * divide_up(rows, 2);
  const std::int64_t threads =
      std::clamp<std::int64_t>(work / least_of_thread, 1, tenon_thread_count(call.raw()->runtime));
  const std::int64_t tasks =
      std::min(cells, threads * std::clamp<std::int64_t>(work / threads / least_of_task, 1, 32));
  // Equal chunks, of whole blocks.
  const std::int64_t step = round_up(
      divide_up(weight.stretches, std::max<std::int64_t>(divide_up(weight.stretches, chunk), 1)),
      weight.stretches_in_block());
  const Queue queue(call.raw()->runtime, tasks);
  auto* const workspaces =
      call.scratch<PanelWorkspace<Sum>>(static_cast<std::size_t>(queue.workers()));
  queue.run([&](int worker, std::int64_t task) {
    PanelWorkspace<Sum>& own = workspaces[worker];
    const std::int64_t end = cells * (task + 1) / tasks;
    for (std::int64_t start = cells * task / tasks; start < end; start += panels_together) {
      std::array<PanelCell<Sum>, panels_together> all;
      const std::span group = std::span(all).first(std::min(panels_together, end - start));
      for (std::int64_t i = 0; i < std::ssize(group); ++i) {
        const std::int64_t column = (start + i) % weight.panels * panel_rows;
        const std::int64_t row = (start + i) / weight.panels * height;
        group[i] = {own.sums[i], row, std::min(height, rows - row), column,
                    std::min<std::int64_t>(panel_rows, weight.columns - column)};
        std::fill_n(own.sums[i], round_up(group[i].rows, 8) * panel_rows, Sum{});
      }
      for (std::int64_t first = 0; first < weight.stretches; first += step) {
        const std::int64_t count = std::min(step, weight.stretches - first);
        for (const PanelCell<Sum>& cell : group)
          add(own, cell, weight.read(cell.column / panel_rows, first, count, own.staged), first,
              count);
      }
      for (const PanelCell<Sum>& cell : group) store(cell);
    }
  });
}

/// Rows of activations in 8 bits, in tiles whose stretches take turns. Rows past the last are
/// zeros.
class RoundedRows {
 public:
  /// `fill(target, step, row)` gives a row's stretches, `step` apart.
  template <class Fill>
  RoundedRows(const WholeCall& call, std::int64_t rows, std::int64_t stretches,
              std::int64_t tile_rows, const Fill& fill)
      : stretches_(stretches),
        tile_rows_(tile_rows),
        data_(call.scratch<RoundedStretch>(
            static_cast<std::size_t>(round_up(rows, tile_rows) * stretches))) {
    constexpr std::int64_t grain = 256;
    share_out(call.raw()->runtime, divide_up(rows, tile_rows),
              divide_up(grain, (stretches * tile_rows) + 1),
              [&](std::int64_t begin, std::int64_t end) {
                for (std::int64_t first = begin * tile_rows; first < end * tile_rows;
                     first += tile_rows) {
                  RoundedStretch* const own = data_ + (first * stretches);
                  if (first + tile_rows > rows)
                    std::fill_n(own, tile_rows * stretches, RoundedStretch{});
                  for (std::int64_t row = first; row < std::min(rows, first + tile_rows); ++row)
                    fill(own + (row - first), tile_rows, row);
                }
              });
  }

  /// The one that starts at a row.
  [[nodiscard]] const RoundedStretch* tile(std::int64_t row) const {
    return data_ + (row * stretches_);
  }

  /// Calls `visit(sums, x)` for each tile of a cell, from a stretch on.
  template <class Sum, class Visit>
  void for_each_tile(const PanelCell<Sum>& cell, std::int64_t first, const Visit& visit) const {
    for (std::int64_t row = 0; row < cell.rows; row += tile_rows_) {
      visit(cell.sums + (row * panel_rows), tile(cell.row + row) + (first * tile_rows_));
    }
  }

 private:
  std::int64_t stretches_;
  std::int64_t tile_rows_;
  RoundedStretch* data_;
};

}  // namespace tenon::cpu
