// The two products of which attention in tiles and its gradient are made.
#pragma once

#include "kernels/attention_scores.cuh"
#include "kernels/tiles.cuh"

// See dialect/entry.cuh.
#define TENON_NEVER_SPILLS

namespace tenon::gpu {

/// The rows of one operand of one matrix, from a row and a column on.
TENON_DEVICE Lines rows_of(const Attention& job, const AttentionOffsets& offsets, int name,
                           int64 first_row, int64 end, int64 first_column = 0) {
  const AttentionOperand& operand = job.operands[name];
  return {operand.data + (offsets[name] + first_row * operand.row_stride +
                          first_column * operand.column_stride),
          end - first_row, operand.row_stride, operand.column_stride};
}

/// A weight that stands for a hidden pair. No other is negative.
template <class Number>
constexpr Number hidden_weight = -Number{0};

/// Of a thread's pairs in a tile.
class SeenPairs {
 public:
  TENON_DEVICE bool operator()(int i, int j) const { return (hidden_ >> (4 * i + j) & 1) == 0; }
  TENON_DEVICE void hide(int i, int j) { hidden_ |= 1U << (4 * i + j); }

 private:
  uint32 hidden_ = 0;
};

/// A block's work on tiles of pairs, which have `height` * 16 rows and 64 columns. The rows are
/// queries and the columns keys, or the reverse. All threads must make the same calls.
template <class Number, int height, int width>
class PairTiles {
  static constexpr int depth = product_side;
  static constexpr int tall = height * product_side;
  static constexpr int wide = width * product_side;

 public:
  using Pairs = RegisterBlock<Number, height, 4>;
  /// For each row, `width` * 16 features.
  using Sums = RegisterBlock<Number, height, width>;

  /// With two of each, threads may write for the next step while others still read for the last.
  struct Shared {
    Panel<Number, tall, depth> left[2];
    Panel<Number, wide, depth> right[2];
    uint32 votes[2];
  };

  TENON_DEVICE explicit PairTiles(Shared& shared) : shared_(shared) {
    if (thread_index() < 2) shared.votes[thread_index()] = 0;
    barrier();
  }

  /// Whether the condition holds for any thread. It is a barrier, and ends a step.
  TENON_DEVICE bool any(bool condition) {
    uint32& vote = shared_.votes[turn()];
    ++step_;
    if (ballot(condition) != 0 && lane_index() == 0) vote = step_;
    barrier();
    return vote == step_;
  }

  /// The dot product of each row with each column.
  template <class Row, class Column>
  TENON_DEVICE Pairs dots(const Lines& rows, const Lines& columns, int64 features) {
    PanelReader<Row, tall, depth> left(rows);
    PanelReader<Column, small_tile, depth> right(columns);
    Pairs pairs = {};
    has_rows_ = Pairs::row(0) < rows.count;
    left.read(features);
    right.read(features);
    for (int64 rest = features; rest > 0; ++step_) {
      left.write(shared_.left[turn()], [](Row x) { return cast<Number>(x); });
      right.write(shared_.right[turn()], [](Column x) { return cast<Number>(x); });
      barrier();
      rest -= depth;
      left.read(rest);
      right.read(rest);
      if (has_rows_ && Pairs::column(0) < columns.count)
        pairs.add_product(shared_.left[turn()], shared_.right[turn()]);
    }
    return pairs;
  }

  /// Turns dot products into scores, which are -inf for hidden pairs.
  template <bool rows_are_keys>
  static TENON_DEVICE SeenPairs score(const Attention& job, const Sight& sight, Pairs& pairs,
                                      int64 first_query, int64 first_key) {
    first_query += unhoisted(0);
    first_key += unhoisted(0);
    const auto query_of = [&](int i, int j) {
      return first_query + (rows_are_keys ? Pairs::column(j) : Pairs::row(i));
    };
    const auto key_of = [&](int i, int j) {
      return first_key + (rows_are_keys ? Pairs::row(i) : Pairs::column(j));
    };
    const auto scale = static_cast<Number>(job.scale);
    SeenPairs seen;
    pairs.for_each([&](int i, int j, Number& pair) {
      pair *= scale;
      if (query_of(i, j) >= job.queries || key_of(i, j) >= sight.end_for(query_of(i, j)))
        seen.hide(i, j);
    });
    if (has_mask(job)) {
      pairs.for_each([&](int i, int j, Number& pair) {
        if (seen(i, j) && !sight.apply_mask(job, query_of(i, j), key_of(i, j), pair))
          seen.hide(i, j);
      });
    }
    pairs.for_each(
        [&](int i, int j, Number& pair) { pair = seen(i, j) ? pair : -infinity<Number>(); });
    return seen;
  }

  /// Adds to each row the `columns`' features, times the factors of its pairs. If those
  /// `are_weights`, a feature that is not finite passes over the hidden ones, and else it counts as
  /// 0.
  template <class Column, bool are_weights>
  TENON_DEVICE void add_weighted(Sums& sums, const Pairs& factors, const Lines& columns,
                                 int64 features) {
    // A step takes every fourth column, of which each thread has one.
    PanelReader<Column, wide, depth> right(
        {columns.data, features, columns.step, 4 * columns.line_stride}, columns.line_stride);
    right.read((columns.count + 3) / 4);
    TENON_NO_UNROLL
    for (int j = 0; j < 4; ++j) {
      auto& left_panel = shared_.left[turn()];
      auto& right_panel = shared_.right[turn()];
      write_column(left_panel, factors, j);
      bool has_special = false;
      right.write(right_panel, [&](Column x) {
        const auto number = cast<Number>(x);
        has_special |= !isfinite(number);
        return are_weights || isfinite(number) ? number : 0;
      });
      const bool needs_care = any(are_weights && has_special);
      right.read(j < 3 ? (columns.count + 2 - j) / 4 : 0);
      if (!has_rows_ || Sums::column(0) >= features) continue;
      if (!are_weights || !needs_care) {
        sums.add_product(left_panel, right_panel);
        continue;
      }
      TENON_NO_UNROLL
      for (int place = 0; place < depth; ++place) {
        sums.add_terms(left_panel, right_panel, place, [](Number weight, Number x, Number sum) {
          return signbit(weight) && weight == 0 ? sum : multiply_add(weight, x, sum);
        });
      }
    }
  }

  /// Over the threads that share this one's rows. Each gets the same if `combine` is commutative.
  template <class Value, class Combine>
  static TENON_DEVICE Value along_row(Value value, const Combine& combine) {
    TENON_UNROLL
    for (int distance = 1; distance < product_side; distance *= 2) {
      value = combine(value, shuffle(value, lane_index() ^ distance));
    }
    return value;
  }

 private:
  [[nodiscard]] TENON_DEVICE int turn() const { return static_cast<int>(step_ & 1); }

  /// Registers cannot be indexed, so it chooses among all four.
  static TENON_DEVICE void write_column(Panel<Number, tall, depth>& panel, const Pairs& pairs,
                                        int j) {
    TENON_UNROLL
    for (int first = 0; first < height; first += 4) {
      Vector<Number, 4> rows;
      TENON_UNROLL
      for (int i = 0; i < 4; ++i) {
        const auto& own = pairs.sums[first + i];
        const Number even = j == 0 ? +own[0] : +own[2];
        const Number odd = j == 1 ? +own[1] : +own[3];
        rows[i] = j % 2 == 0 ? even : odd;
      }
      panel.lines[thread_index() % product_side][Pairs::row(first) / 4] = rows;
    }
  }

  Shared& shared_;
  uint32 step_ = 0;
  /// In the tile of the last `dots`. A warp without any spares its work.
  bool has_rows_ = false;
};

/// A block's tile, from its number.
struct AttentionTile {
  /// If the rows are queries, the last come first, since causal attention gives them most work.
  TENON_DEVICE AttentionTile(const TiledAttention& tiled, int64 number, int rows, int features,
                             bool rows_are_keys) {
    first_feature = split_off(number, tiled.feature_tiles) * features;
    const int64 row_tile = split_off(number, tiled.row_tiles);
    first_row = (rows_are_keys ? row_tile : tiled.row_tiles.value - 1 - row_tile) * rows;
    matrix = number;
    offsets = tiled.attention.batch.offsets(number);
  }

  int64 matrix;
  int64 first_row;
  int64 first_feature;
  AttentionOffsets offsets;
};

}  // namespace tenon::gpu
