// What the host tells the kernels of attention and of its gradient.
#pragma once

#include "kernels/elements.cuh"
#include "kernels/strides.cuh"
#include "kernels/tile_sizes.cuh"

namespace tenon::gpu {

/// One of a batch's tensors. Its strides are in bytes.
struct AttentionOperand {
  /// The mask has a row for each query. The offset and the length are one integer each.
  enum Name : int32 { query, key, value, mask, causal_offset, key_length, result, count };

  /// Null if the call has none.
  char* data;
  int64 row_stride;
  int64 column_stride;
};

constexpr int most_attention_axes = 6;
/// It gives the operands' offsets, and then the position of a query.
using AttentionWalk = Strides<AttentionOperand::count + 1, int64, most_attention_axes>;

/// The gradient takes that of the result in its place.
struct Attention {
  AttentionOperand operands[AttentionOperand::count];
  Encoding mask_encoding;
  Encoding offset_encoding;
  Encoding length_encoding;
  int32 is_causal;
  double scale;
  int64 queries;
  int64 keys;
  int64 features;
  int64 value_features;
  AttentionWalk batch;
};

struct TiledAttention {
  Attention attention;
  /// Along the queries or the keys, and along the features of the result.
  Divisor<int64> row_tiles;
  Divisor<int64> feature_tiles;
  /// Of all matrices.
  int64 tile_count;
  /// A library has stored the result, and only tiles that are not all finite are computed again.
  int32 only_repairs;

  /// For the gradient: four numbers for each query, and the three results, all contiguous.
  void* summaries;
  void* by_query;
  void* by_key;
  void* by_value;
};

/// The features that each thread has of a key, and the most queries of a block.
constexpr int few_queries_width = 8;
constexpr int few_queries_rows = 4;

/// Its batch has only the axes along which the keys or values change.
struct FewQueries {
  Attention attention;
  /// The queries of all heads that share their keys and values.
  AttentionWalk rows;
  Divisor<int64> row_count;
  Divisor<int64> row_blocks;
  /// 2^team_bits neighbouring threads share a key.
  int32 team_bits;
  /// The visible keys are cut evenly, to occupy the device. With several parts, each leaves for
  /// each row its weighted values, its largest score and its total weight in `partial_sums`.
  Divisor<int64> parts;
  float* partial_sums;
  int64 matrices;
};

}  // namespace tenon::gpu
