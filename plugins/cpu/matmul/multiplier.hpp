// Multiplier: a product, cut into cache-sized blocks, for one thread at a time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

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
  /// The way to cut the result into `count` parts that repeats the least work.
  [[nodiscard]] Grid grid(std::int64_t count) const;
  /// One part of a grid, which may be empty. No element's value depends on the grid.
  [[nodiscard]] Part cell(Grid grid, std::int64_t index) const;

  void run(Offsets offsets, const Part& part, std::byte* workspace) const;

 private:
  using Coefficient = std::array<std::byte, 16>;

  void choose_blocks();
  [[nodiscard]] std::int64_t packed_size(Packing packing, std::int64_t lines) const;
  Lines fetch(const Factor& factor, std::int64_t offset, Packing packing, Range lines, Range depth,
              std::byte* buffer) const;
  void run_block(const Offsets& offsets, const Part& part, std::byte* workspace) const;

  Target target_;
  DType working_;
  const Updates& updates_;
  Strategy strategy_;
  Product product_;  // Transposed, if the strategy says so.
  Coefficient alpha_;
  Coefficient beta_;
  Coefficient one_;

  // The largest blocks: of the result, of the left rows that are packed at once, and of the depth.
  std::int64_t block_rows_ = 0;
  std::int64_t block_columns_ = 0;
  std::int64_t packed_rows_ = 0;
  std::int64_t block_depth_ = 0;
  // The workspace holds the right block, the left one and the sums.
  std::int64_t left_start_ = 0;
  std::int64_t sums_start_ = 0;
  std::int64_t workspace_size_ = 0;
};

}  // namespace tenon::cpu
