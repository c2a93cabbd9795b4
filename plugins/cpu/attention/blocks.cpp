// The weights of attention for a block of queries at a time, so that they never leave the cache.
#include "attention/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <tenon/ops/conversion.hpp>

#include "copy/axes.hpp"
#include "copy/streaming.hpp"
#include "matmul/conversion.hpp"

namespace tenon::cpu {
namespace {

/// An odd number of cache lines, so that rows do not evict each other.
std::int64_t size_of_scores(std::int64_t keys, DType working) {
  // Broadcast keys take no memory, and so can be any number.
  if (keys > std::int64_t{1} << 40) {
    throw Error(ErrorCode::out_of_memory, "the scores of one query would not fit in memory");
  }
  return (divide_up(keys * bytes_of(working), line_size) | 1) * line_size;
}

/// Each block packs the keys and values anew, so long rows may outgrow the second-level cache.
std::int64_t queries_in_block(std::int64_t queries, std::int64_t row_size) {
  const std::int64_t wanted = std::clamp<std::int64_t>((128 << 10) / row_size, 96, 192);
  const std::int64_t most = std::clamp<std::int64_t>((8 << 20) / row_size, 1, wanted);
  return divide_up(queries, divide_up(queries, most));
}

}  // namespace

AttentionInputs::AttentionInputs(const WholeCall& call, std::size_t query_input)
    : query(call.input(query_input)),
      key(call.input(query_input + 1)),
      mask(call.input(query_input + 3)),
      causal_offset(call.optional_input(query_input + 4)),
      key_length(call.optional_input(query_input + 5)) {
  for (Tensor* x : {&causal_offset, &key_length}) {
    if (x->defined() && x->dtype() != DType::int64) *x = astype(*x, DType::int64);
  }
}

QueryBlocks::QueryBlocks(const WholeCall& call, const AttentionInputs& inputs,
                         const TenonTensor& result, DType dtype)
    : query(inputs.query.raw(), result),
      key(inputs.key.raw(), result),
      working(working_dtype(dtype)),
      loops(attention_loops(call.target, working)),
      scale(call.attribute<std::optional<double>>("scale").value_or(
          1 / std::sqrt(std::max<double>(static_cast<double>(inputs.query.size(-1)), 1)))),
      matrices(result.count / (result.shape[result.rank - 2] * result.shape[result.rank - 1])),
      queries(inputs.query.size(-2)),
      keys(inputs.key.size(-2)),
      features(inputs.query.size(-1)),
      target_(call.target),
      mask_(inputs.mask.raw(), result),
      offsets_(inputs.causal_offset.raw(), result, false),
      lengths_(inputs.key_length.raw(), result, false),
      is_causal_(call.attribute<bool>("is_causal")),
      has_heads_as_rows_(inputs.has_heads_as_rows) {
  if (inputs.causal_offset.defined() || inputs.key_length.defined()) {
    std::int64_t most = std::min<std::int64_t>(keys, 1);
    for (std::int64_t i = 0; i < matrices; ++i) most = std::max(most, seen_by(i, queries - 1));
    keys = most;
  }
  row_size = size_of_scores(keys, working);
  block_rows = queries_in_block(queries, row_size);
  blocks = divide_up(queries, block_rows);
  buffer_size = (block_rows + 1) * row_size;
}

std::int64_t QueryBlocks::seen_by(std::int64_t matrix, std::int64_t row) const {
  const auto number = [&](const Stack& numbers, std::int64_t otherwise) {
    if (numbers.first().data == nullptr) return otherwise;
    return std::clamp(*reinterpret_cast<const std::int64_t*>(numbers.at(matrix).data), -queries,
                      keys);
  };
  const std::int64_t past =
      is_causal_ ? number(offsets_, 0) + (has_heads_as_rows_ ? 0 : row) + 1 : keys;
  return std::max<std::int64_t>(std::min(past, number(lengths_, keys)), 0);
}

QueryBlocks::Place QueryBlocks::place(std::int64_t matrix, std::int64_t block) const {
  const std::int64_t first = block * block_rows;
  Place result{matrix, first, std::min(block_rows, queries - first), keys};
  // Rounded up, to keep the tiles whole.
  const std::int64_t seen = std::max<std::int64_t>(seen_by(matrix, first + result.count - 1), 1);
  result.keys = std::min(keys, divide_up(seen, 64) * 64);
  if (mask_.dtype() == DType::bool_) result.keys = end_of_visible(result);
  return result;
}

/// Padding, and the unused part of a cache, come last.
std::int64_t QueryBlocks::end_of_visible(const Place& place) const {
  const Block<std::byte> mask = mask_.at(place.matrix, place.first);
  if (mask.column_stride == 0) return place.keys;
  std::int64_t end = 1;
  for (std::int64_t row = mask.row_stride != 0 ? place.count : 1; row-- > 0;) {
    const std::byte* const flags = mask.data + (row * mask.row_stride);
    std::int64_t own = place.keys;
    while (own > end && flags[(own - 1) * mask.column_stride] == std::byte{0}) --own;
    end = own;
  }
  return end;
}

Product QueryBlocks::pairs(const Stack& left, const Stack& right, std::int64_t depth,
                           std::byte* buffer) const {
  return {.rows = block_rows,
          .columns = std::max<std::int64_t>(keys, 1),
          .depth = depth,
          .dtype = working,
          .left = left.rows(),
          .right = right.rows(),
          .result = {buffer, row_size, bytes_of(working)}};
}

Product QueryBlocks::scores(std::byte* buffer) const {
  Product product = pairs(query, key, features, buffer);
  product.alpha = scale;
  return product;
}

void QueryBlocks::weigh(const Multiplier& scoring, const Place& place, std::byte* buffers,
                        std::int64_t offset, std::byte* workspace) const {
  scoring.run({query.offset(place.matrix, place.first), key.offset(place.matrix), offset, 0},
              scoring.corner(place.count, place.keys, features), workspace);
  std::byte* const rows = buffers + offset;
  Block<const std::byte> mask = mask_.first_to_read();
  std::byte* const terms = mask.data != nullptr ? rows + (block_rows * row_size) : nullptr;
  if (terms != nullptr) mask.data += mask_.offset(place.matrix, place.first);
  const Conversion convert{target_, working, mask_.dtype(), working};
  for (std::int64_t row = 0; row < place.count; ++row) {
    if (terms != nullptr && (row == 0 || mask.row_stride != 0)) {
      convert({terms, row_size, bytes_of(working)}, from_corner(mask, row, 0), 1, place.keys);
    }
    const std::int64_t seen = std::min(seen_by(place.matrix, place.first + row), place.keys);
    loops.weigh(rows + (row * row_size), terms, mask_.dtype() == DType::bool_, seen, place.keys);
  }
}

}  // namespace tenon::cpu
