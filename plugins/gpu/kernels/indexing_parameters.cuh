// What the host tells the kernels that gather, scatter and find nonzero elements.
#pragma once

#include "kernels/sorting_parameters.cuh"

namespace tenon::gpu {

constexpr int index_threads = 256;
/// The words that each thread of a gather has under way.
constexpr int gather_items = 4;

/// Numbers the words that an indexed op moves. They lie in runs: the bytes that follow one another
/// in the first two operands and share an index, such as one element or a row of a table.
template <int operands, class Index>
struct WordWalk {
  Index count;
  Divisor<Index> words_per_run;
  Strides<operands, Index> runs;

  template <class Word>
  [[nodiscard]] TENON_DEVICE Offsets<operands, Index> offsets(Index word) const {
    const Index run = words_per_run.quotient(word);
    const Index within = (word - run * words_per_run.value) * static_cast<Index>(sizeof(Word));
    Offsets<operands, Index> result = runs.offsets(run);
    result.bytes[0] += within;
    result.bytes[1] += within;
    return result;
  }
};

template <class Index>
struct Gather {
  char* result;
  const char* x;
  const char* indices;
  Encoding encoding;
  IndexedAxis axis;
  /// The bytes between x's places along the axis.
  int64 step;
  /// Of the result, x and the indices.
  WordWalk<3, Index> walk;
};

template <class Index>
struct Scatter {
  char* result;
  const char* updates;
  /// Each row of indices, sorted by the places that it names.
  KeyedRows sorted;
  /// Of those rows.
  Index length;
  Index axis_size;
  /// In bytes, along the axis.
  int64 result_step;
  int64 updates_step;
  /// Whether so few words share an index that a warp would idle beside a long sum.
  int32 shares_long_sums;
  /// Of the result and the updates, then in elements the start of a sorted row and a rank in it.
  WordWalk<4, Index> walk;
};

/// The elements that one warp looks through.
constexpr int nonzero_stretch = 1024;

struct Nonzero {
  struct Axis {
    Divisor<int64> size;
    int64* coordinates;
  };

  /// Contiguous.
  const char* x;
  int64 count;
  Encoding encoding;
  /// The nonzero elements in each stretch, which the first pass writes, or before it, which the
  /// second reads.
  int64* tallies;
  int32 rank;
  Axis axes[32];
};

}  // namespace tenon::gpu
