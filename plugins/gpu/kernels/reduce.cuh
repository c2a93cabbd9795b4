// The reduction kernel: applies any fold of kernels/folds along any axes, in a fixed order.
#pragma once

#include "dialect/threads.cuh"
#include "kernels/folds/batch.cuh"

namespace tenon::gpu {

/// The fold of a later pass, whose terms are the states that the splits of an earlier one left.
template <class Fold>
struct Merging : Fold {
  using State = typename Fold::State;
  using Element = State;

  template <class Terms>
  static TENON_DEVICE State add(State state, const Terms& batch, const FoldSettings&) {
    return Fold::merge(state, batch.fold([](State x, int) { return x; },
                                         [](State a, State b) { return Fold::merge(a, b); }));
  }
};

/// Merges the states of the threads whose numbers differ only in the bits from `first` up to `end`.
/// The lowest of them gets the result.
template <class Fold, class State>
TENON_DEVICE State merge_lanes(State state, int first, int end) {
  TENON_SHARED State exchange[reduce_threads];
  TENON_NO_UNROLL
  for (int distance = first; distance < end; distance *= 2) {
    State other;
    if (distance < warp_size) {
      other = shuffle(state, lane_index() ^ distance);
    } else {
      exchange[thread_index()] = state;
      barrier();
      other = exchange[thread_index() ^ distance];
      barrier();
    }
    state = Fold::merge(state, other);
  }
  return state;
}

/// One thread's part in a tile of outputs. It asks for `rows * depth` vectors before it uses any,
/// to keep the memory busy: `depth` for each of `rows` places among the outputs. A vector holds
/// either `width` terms of one output, or one term of each of `columns` outputs.
template <class Fold, class Index, int rows, int depth, int width, int columns>
class Reducer {
  using T = typename Fold::Element;
  using State = typename Fold::State;
  using Result = typename Fold::Result;
  static constexpr int vector_size = width * columns;
  /// As words, narrow elements stay packed in their registers until they are used.
  using Load = Conditional<vector_size == 1, T, Vector<uint32, (vector_size * sizeof(T) + 3) / 4>>;
  struct Elements {
    T values[vector_size];
  };

 public:
  TENON_DEVICE Reducer(const ReducePass<Index>& pass, Index tile, Index split)
      : pass_(pass), split_(split), lanes_(1 << pass.lane_bits) {
    const int place_bits = reduce_thread_bits - pass.lane_bits;
    const int places = 1 << place_bits;
    const int place = pass.along ? thread_index() >> pass.lane_bits : thread_index() & (places - 1);
    lane_ = pass.along ? thread_index() & (lanes_ - 1) : thread_index() >> place_bits;
    TENON_UNROLL
    for (int i = 0; i < rows; ++i) {
      Row& row = rows_[i];
      row.output = (tile * rows + i) * places + place;
      // A thread beyond the outputs has no terms, but still meets the others.
      const bool exists = row.output < pass.outputs;
      const auto offsets = pass.kept.offsets(exists ? row.output : 0);
      const auto* terms =
          reinterpret_cast<const T*>(static_cast<const char*>(pass.input) + offsets[0]);
      row.result_offset = offsets[1];
      const auto gap = static_cast<int>(-reinterpret_cast<uint64>(terms) % 16 / sizeof(T));
      row.head = has_loose_ends() ? gap : 0;
      row.body = terms + row.head;
      row.vectors = exists ? (pass.terms - row.head) / width : 0;
      TENON_UNROLL
      for (State& state : row.states) state = Fold::identity();
    }
  }

  TENON_DEVICE void run() {
    TENON_NO_UNROLL
    for (Index round = split_; round < pass_.rounds; round += pass_.splits) {
      add_round(round * depth * lanes_ + lane_);
    }
    if constexpr (may_have_loose_ends) {
      if (has_loose_ends() && split_ == 0 && rows_[0].output < pass_.outputs) add_ends(rows_[0]);
    }
    const int spacing = pass_.along ? 1 : reduce_threads >> pass_.lane_bits;
    TENON_UNROLL
    for (Row& row : rows_) {
      TENON_UNROLL
      for (State& state : row.states) state = merge_lanes<Fold>(state, spacing, spacing * lanes_);
      if (lane_ == 0 && row.output < pass_.outputs) store(row);
    }
  }

 private:
  struct Row {
    Index output;
    Index result_offset;
    /// The first whole vector, and how many terms come before it.
    const T* body;
    int head;
    Index vectors;
    State states[columns];
  };

  static constexpr bool may_have_loose_ends = width > 1 && rows == 1;
  TENON_DEVICE bool has_loose_ends() const { return may_have_loose_ends && pass_.has_loose_ends; }

  TENON_DEVICE void add_round(Index first) {
    // Most reductions have one axis, for which this saves the loop over axes at every load.
    Index offsets[depth];
    if (pass_.reduced.rank == 1) {
      const auto stride = static_cast<BitsOf<Index>>(pass_.reduced.axes[0].strides[0]);
      TENON_UNROLL
      for (int i = 0; i < depth; ++i)
        offsets[i] = static_cast<Index>((first + i * lanes_) * stride);
    } else {
      TENON_UNROLL
      for (int i = 0; i < depth; ++i) {
        const Index vector = first + i * lanes_;
        offsets[i] = pass_.reduced.offsets(vector < pass_.terms / width ? vector : 0)[0];
      }
    }

    Load loaded[rows][depth] = {};
    int runs[rows];
    TENON_UNROLL
    for (int r = 0; r < rows; ++r) {
      const Row& row = rows_[r];
      const Index left = (row.vectors - first + lanes_ - 1) >> pass_.lane_bits;
      runs[r] = static_cast<int>(left < depth ? left : depth);
      TENON_UNROLL
      for (int i = 0; i < depth; ++i) {
        if (i < runs[r]) loaded[r][i] = at<Load>(row.body, offsets[i]);
      }
    }

    TENON_UNROLL
    for (int r = 0; r < rows; ++r) {
      if (runs[r] <= 0) continue;
      Row& row = rows_[r];
      TENON_UNROLL
      for (int column = 0; column < columns; ++column) {
        Batch<T, depth, width> batch{{}, runs[r], row.head + int64{first} * width, lanes_ * width};
        TENON_UNROLL
        for (int i = 0; i < depth * width; ++i) {
          batch.terms[i] = bit_cast<Elements>(loaded[r][i / width]).values[i % width + column];
        }
        row.states[column] = Fold::add(row.states[column], batch, pass_.settings);
      }
    }
  }

  /// Adds the terms before the first whole vector and after the last.
  TENON_DEVICE void add_ends(Row& row) const {
    const Index covered = row.vectors * width;
    TENON_NO_UNROLL
    for (Index i = lane_; i < pass_.terms - covered; i += lanes_) {
      const Index term = i < row.head ? i : i + covered;
      const Batch<T, 1, 1> batch{{row.body[term - row.head]}, 1, term, 0};
      row.states[0] = Fold::add(row.states[0], batch, pass_.settings);
    }
  }

  TENON_DEVICE void store(const Row& row) const {
    static_assert(sizeof(State) <= state_bytes);
    if (pass_.splits > 1) {
      const int64 first = (int64{split_} * pass_.outputs + row.output) * columns;
      TENON_UNROLL
      for (int i = 0; i < columns; ++i) {
        at<State>(pass_.states, (first + i) * state_bytes) = row.states[i];
      }
      return;
    }
    Vector<Result, columns> results;
    TENON_UNROLL
    for (int i = 0; i < columns; ++i) results[i] = Fold::finish(row.states[i], pass_.settings);
    if (columns > 1 && pass_.stores_vectors) {
      at<Vector<Result, columns>>(pass_.output, row.result_offset) = results;
      return;
    }
    TENON_UNROLL
    for (int i = 0; i < columns; ++i) {
      at<Result>(pass_.output, row.result_offset + i * pass_.column_stride) = results[i];
    }
  }

  const ReducePass<Index>& pass_;
  Index split_;
  int lanes_;
  int lane_;
  Row rows_[rows];
};

template <class Fold, class Index, int rows, int depth, int width, int columns>
TENON_DEVICE void reduce(const ReducePass<Index>& pass) {
  const int64 tasks = int64{pass.tiles.value} * pass.splits;
  for (int64 task = block_index(); task < tasks; task += block_count()) {
    const Index split = pass.tiles.quotient(static_cast<Index>(task));
    const Index tile = static_cast<Index>(task) - split * pass.tiles.value;
    Reducer<Fold, Index, rows, depth, width, columns>(pass, tile, split).run();
  }
}

}  // namespace tenon::gpu
