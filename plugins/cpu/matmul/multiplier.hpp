// Multiplier: a product, cut into cache-sized blocks, for one thread at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "matmul/coefficients.hpp"
#include "matmul/product.hpp"
#include "matmul/strategy.hpp"
#include "matmul/updates.hpp"

namespace tenon::cpu {

/// Plans a product once, and computes it for any operands with the same layout. It
/// starts no threads and allocates nothing, so a kernel may use it inside its own parallel loop.
class Multiplier {
 public:
  struct Range {
    std::int64_t begin;
    std::int64_t end;

    [[nodiscard]] std::int64_t size() const { return end - begin; }
    /// Up to `count` of it.
    [[nodiscard]] Range from(std::int64_t first, std::int64_t count) const {
      return {first, std::min(first + count, end)};
    }
  };

  /// A box of terms. Only one that starts at depth 0 has the addend.
  struct Part {
    Range rows;
    Range columns;
    Range depth;
  };

  /// How many ranges the rows and the columns are cut into.
  struct Grid {
    std::int64_t rows;
    std::int64_t columns;
  };

  Multiplier(Target target, const Product& product);

  [[nodiscard]] double cycles() const { return strategy_.cycles; }
  /// What each thread must bring, aligned to 64 bytes.
  [[nodiscard]] std::int64_t workspace_size() const { return workspace_size_; }

  [[nodiscard]] Part whole() const;
  /// A smaller product at the start of this one. Its sizes are the Product's, and not yet a Part's,
  /// which may be those of the transpose.
  [[nodiscard]] Part corner(std::int64_t rows, std::int64_t columns, std::int64_t depth) const {
    if (strategy_.transposed) std::swap(rows, columns);
    return {{0, rows}, {0, columns}, {0, depth}};
  }
  /// The way to cut the result into `count` parts that repeats the least work.
  [[nodiscard]] Grid grid(std::int64_t count) const;
  /// One part of a grid, which may be empty. No element's value depends on the grid.
  [[nodiscard]] Part cell(Grid grid, std::int64_t index) const;

  /// Computes one part of each of a run of products, the first of which is at `offsets`.
  void run(const Offsets& offsets, const Part& part, std::byte* workspace,
           const BatchAxis& batch = {1, {}}) const;

 private:
  [[nodiscard]] std::int64_t row_unit() const { return strategy_.inner ? 4 : updates_.tile_rows; }
  [[nodiscard]] std::int64_t column_unit() const {
    return strategy_.inner ? 1 : updates_.tile_columns;
  }

  /// Whether an update takes a kept panel or a few, and not a whole right block. Many rows come
  /// from memory, and are better read and written in longer runs.
  [[nodiscard]] bool goes_by_panels() const {
    constexpr std::int64_t most_rows = 512;
    return strategy_.right == Packing::kept && product_.rows <= most_rows;
  }

  /// Whether updates read kept panels where they lie.
  [[nodiscard]] bool reads_kept() const {
    return strategy_.right == Packing::kept &&
           (product_.right.dtype == working_ || strategy_.widens);
  }

  void choose_blocks();
  void choose_blocks_of_kept();
  [[nodiscard]] std::int64_t packed_size(Packing packing, std::int64_t lines) const;
  [[nodiscard]] Lines in_place(const Factor& factor, std::int64_t offset, std::int64_t line,
                               std::int64_t depth) const;
  Lines fetch(const Factor& factor, std::int64_t offset, Packing packing, const Range& lines,
              const Range& depth, std::byte* buffer) const;
  [[nodiscard]] Lines kept_lines(const Range& columns, const Range& depth) const;
  Lines fetch_kept(const Range& columns, const Range& depth, std::byte* buffer) const;
  [[nodiscard]] Update update_in_place(const Offsets& offsets, const Part& part) const;
  [[nodiscard]] std::span<const std::byte> right_memory(std::int64_t offset, const Range& columns,
                                                        const Range& depth) const;
  [[nodiscard]] std::span<const std::byte> next_left_memory(std::int64_t offset, const Range& rows,
                                                            const Range& depth) const;
  [[nodiscard]] std::span<const std::byte> memory_after(const Offsets& offsets, const Part& part,
                                                        const Range& terms,
                                                        std::span<const std::byte> upcoming) const;
  void run_in_place(const Offsets& offsets, const Part& part, const BatchAxis& batch) const;
  void run_block(const Offsets& offsets, const Part& part, std::byte* workspace,
                 std::span<const std::byte> upcoming) const;

  Target target_;
  DType working_;
  const Updates& updates_;
  Strategy strategy_;
  Product product_;  // Transposed, if the strategy says so.
  Coefficient alpha_;
  Coefficient beta_;

  // The largest block of the result, the right lines that one update takes, and its depth.
  std::int64_t block_rows_ = 0;
  std::int64_t block_columns_ = 0;
  std::int64_t update_columns_ = 0;
  std::int64_t block_depth_ = 0;
  // The workspace holds the right block, the left one and the sums.
  std::int64_t left_start_ = 0;
  std::int64_t sums_start_ = 0;
  std::int64_t workspace_size_ = 0;
};

}  // namespace tenon::cpu
