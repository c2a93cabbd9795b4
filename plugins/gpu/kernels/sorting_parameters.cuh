// What the host tells the kernels that sort and search.
#pragma once

#include "kernels/elements.cuh"
#include "kernels/strides.cuh"

namespace tenon::gpu {

constexpr int sort_threads = 256;
/// The keys that each thread holds.
constexpr int sort_items = 8;
constexpr int sort_tile = sort_threads * sort_items;

/// For all rows, one after another: keys, and the positions in their row that they came from.
struct KeyedRows {
  void* keys;
  void* positions;
};

/// One pass of a sort.
struct SortPass {
  enum Delivery : int32 { keyed_rows, positions, elements };

  const char* x;
  char* result;
  int64 row_count;
  int64 length;
  /// The bytes from one element of a row to the next.
  int64 x_step;
  int64 result_step;
  Encoding encoding;
  /// If this has a `fault`, x holds indices, and the keys are their places.
  IndexedAxis indexed;
  int32 descending;
  Delivery delivery;

  /// A row has 2^span_bits slots of a tile, which holds several short rows or part of a long one.
  int32 span_bits;
  Divisor<int64> tiles_per_row;
  int64 tile_count;
  /// How many of each sorted tile's first keys are delivered, and so the length of a target's row.
  int32 kept;
  int64 target_length;

  /// For a merge: the sorted runs of `source` have this length, a power of two.
  int64 run;
  /// For each tile, the keys that the earlier tiles of its merge take from the first run.
  int64* splits;
  /// Without these, tiles take their keys from x.
  KeyedRows source;
  KeyedRows target;

  /// Of x and the result.
  Strides<2, int64> rows;
};

struct Search {
  const char* sorted;
  int64 length;
  int64 step;
  const char* values;
  char* result;
  int64 count;
  Encoding encoding;
  int32 from_right;
  /// Of the values and the result.
  Strides<2, int64> strides;
};

}  // namespace tenon::gpu
