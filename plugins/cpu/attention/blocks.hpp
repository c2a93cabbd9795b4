// The weights of attention for a block of queries at a time, so that they never leave the cache.
#pragma once

#include <optional>

#include "attention/stack.hpp"
#include "attention/weights.hpp"
#include "engine/whole_call.hpp"
#include "matmul/multiplier.hpp"

namespace tenon::cpu {

/// What decides the weights.
struct AttentionInputs {
  /// The call's query is its input at `query_input`, and the key, the value and the mask follow.
  AttentionInputs(const WholeCall& call, std::size_t query_input);

  Tensor query;
  Tensor key;
  Tensor mask;
  /// In int64, if they are defined.
  Tensor causal_offset;
  Tensor key_length;
  /// Whether the rows of the query are heads that share their keys, at one position.
  bool has_heads_as_rows = false;
};

class QueryBlocks {
 public:
  /// Some queries of one matrix, and how many keys they need.
  struct Place {
    std::int64_t matrix;
    std::int64_t first;
    std::int64_t count;
    std::int64_t keys;
  };

  /// `result` has the shape that attention gives.
  QueryBlocks(const WholeCall& call, const AttentionInputs& inputs, const TenonTensor& result,
              DType dtype);

  [[nodiscard]] Place place(std::int64_t matrix, std::int64_t block) const;
  /// The product of some rows for each query with some for each key, into a buffer.
  [[nodiscard]] Product pairs(const Stack& left, const Stack& right, std::int64_t depth,
                              std::byte* buffer) const;
  [[nodiscard]] Product scores(std::byte* buffer) const;
  /// A buffer as the left factor of a product, whose rows are the queries or else the keys.
  [[nodiscard]] Factor by_queries(const std::byte* buffer) const {
    return {buffer, working, row_size, bytes_of(working)};
  }
  [[nodiscard]] Factor by_keys(const std::byte* buffer) const {
    return {buffer, working, bytes_of(working), row_size};
  }
  /// Fills the buffer that lies `offset` bytes past the one that `scoring` was made for.
  void weigh(const Multiplier& scoring, const Place& place, std::byte* buffers, std::int64_t offset,
             std::byte* workspace) const;
  /// Whether any key can be hidden from a query.
  [[nodiscard]] bool hides() const {
    return is_causal_ || mask_.first().data != nullptr || lengths_.first().data != nullptr;
  }

  Stack query;
  Stack key;
  DType working;
  RowLoops loops;
  double scale;
  std::int64_t matrices;
  std::int64_t queries;
  /// Of a cache, only those that some query sees.
  std::int64_t keys;
  std::int64_t features;
  std::int64_t row_size = 0;  ///< In bytes.
  std::int64_t block_rows = 0;
  std::int64_t blocks = 0;  ///< In each matrix.
  /// A block of rows, and one more for the mask.
  std::int64_t buffer_size = 0;

 private:
  [[nodiscard]] std::int64_t end_of_visible(const Place& place) const;
  /// How many keys a query sees, but for the mask.
  [[nodiscard]] std::int64_t seen_by(std::int64_t matrix, std::int64_t row) const;

  Target target_;
  Stack mask_;
  Stack offsets_;
  Stack lengths_;
  bool is_causal_;
  bool has_heads_as_rows_;
};

}  // namespace tenon::cpu
