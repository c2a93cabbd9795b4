// The gradient of attention, in tiles whose weights are computed again. One pass sums each query
// up, one gives the gradient of the queries, and one those of the keys and values. So each result
// has one owner, and needs no atomics. The template arguments are as in attention.cuh.
#pragma once

#include "kernels/attention_tiles.cuh"

namespace tenon::gpu {

/// Some pairs of one query. A pair's slope is the gradient of its weight. The gradient of its score
/// needs the weighted mean of those, and is tiny for a weight near 1, so that mean is kept as the
/// slope at the largest score and a rest.
template <class Number>
struct alignas(16) QuerySummary {
  [[nodiscard]] TENON_DEVICE QuerySummary merged(const QuerySummary& other) const {
    const bool leads = other.total == 0 || (total != 0 && !(other.peak > peak));
    QuerySummary higher = leads ? QuerySummary(*this) : QuerySummary(other);
    const QuerySummary lower = leads ? QuerySummary(other) : QuerySummary(*this);
    if (lower.total == 0) return higher;
    const Number weight = exp(lower.peak - reference_for(higher.peak));
    higher.rest += weight * (lower.rest + lower.total * (lower.slope - higher.slope));
    higher.total += weight * lower.total;
    return higher;
  }

  /// The form that is stored, whose `total` is the inverse. An infinite score or slope makes all
  /// NaN.
  [[nodiscard]] TENON_DEVICE QuerySummary finished() const {
    const Number reference = reference_for(peak);
    return {reference, share_of(total) + (reference - reference), slope,
            rest * share_of(total) + (rest - rest) + (slope - slope)};
  }

  /// Turns a pair's score and slope into its weight and the gradient of that score.
  TENON_DEVICE void apply(bool is_seen, Number& score, Number& own_slope) const {
    const Number weight = exp(score - peak) * total;
    own_slope = is_seen ? weight * (own_slope - slope - rest) : 0;
    score = is_seen ? weight : hidden_weight<Number>;
  }

  Number peak;
  Number total;
  Number slope;
  Number rest;
};

/// The scores and the slopes of one tile.
template <class T, class Cached, class Tiles, bool rows_are_keys>
struct GradientPairs {
  TENON_DEVICE GradientPairs(const Attention& job, const AttentionOffsets& offsets,
                             const Sight& sight, Tiles& tiles, int64 query, int64 key) {
    const auto dots = [&](int of_queries, int of_keys, int64 features) {
      const Lines queries = rows_of(job, offsets, of_queries, query, job.queries);
      const Lines keys = rows_of(job, offsets, of_keys, key, job.keys);
      if constexpr (rows_are_keys) {
        return tiles.template dots<Cached, T>(keys, queries, features);
      } else {
        return tiles.template dots<T, Cached>(queries, keys, features);
      }
    };
    scores = dots(AttentionOperand::query, AttentionOperand::key, job.features);
    seen = Tiles::template score<rows_are_keys>(job, sight, scores, query, key);
    slopes = dots(AttentionOperand::result, AttentionOperand::value, job.value_features);
  }

  SeenPairs seen;
  typename Tiles::Pairs scores;
  typename Tiles::Pairs slopes;
};

/// Past the last query, it gives the first one's.
template <class Number>
TENON_DEVICE QuerySummary<Number>& summary_of(const TiledAttention& tiled, int64 matrix,
                                              int64 query) {
  const int64 queries = tiled.attention.queries;
  return static_cast<QuerySummary<Number>*>(
      tiled.summaries)[matrix * queries + (query < queries ? query : 0)];
}

template <class T, class Cached>
TENON_DEVICE void summarize_queries(const TiledAttention& tiled) {
  using Number = Computed<T>;
  using Tiles = PairTiles<Number, 4, 4>;
  using Summary = QuerySummary<Number>;
  const Attention& job = tiled.attention;
  TENON_SHARED typename Tiles::Shared shared;
  Tiles tiles(shared);

  for (int64 number = block_index(); number < tiled.tile_count; number += block_count()) {
    const AttentionTile tile(tiled, number, small_tile, 0, false);
    const Sight sight(job, tile.offsets);
    Summary summaries[4] = {};
    for (int64 key = 0; key < sight.end_for(tile.first_row + small_tile - 1); key += small_tile) {
      GradientPairs<T, Cached, Tiles, false> pairs(job, tile.offsets, sight, tiles, tile.first_row,
                                                   key);
      pairs.scores.for_each([&](int i, int j, Number score) {
        if (pairs.seen(i, j))
          summaries[i] = summaries[i].merged({score, 1, pairs.slopes.sums[i][j], 0});
      });
    }
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Summary whole = Tiles::along_row(
          summaries[i], [](const Summary& a, const Summary& b) { return a.merged(b); });
      const int64 query = tile.first_row + Tiles::Pairs::row(i);
      if (query < job.queries && thread_index() % product_side == 0) {
        summary_of<Number>(tiled, tile.matrix, query) = whole.finished();
      }
    }
  }
}

/// Into a tile of contiguous matrices.
template <class Sums, class Number>
TENON_DEVICE void store_gradient(Sums& sums, Number scale, void* result, const AttentionTile& tile,
                                 int64 rows, int64 features) {
  sums.for_each([&](int i, int j, Number sum) {
    const int64 row = tile.first_row + Sums::row(i);
    const int64 feature = tile.first_feature + Sums::column(j);
    if (row >= rows || feature >= features) return;
    static_cast<Number*>(result)[(tile.matrix * rows + row) * features + feature] = sum * scale;
  });
}

template <class T, class Cached, int width>
TENON_DEVICE void differentiate_queries(const TiledAttention& tiled) {
  using Number = Computed<T>;
  using Tiles = PairTiles<Number, 4, width>;
  const Attention& job = tiled.attention;
  TENON_SHARED typename Tiles::Shared shared;
  Tiles tiles(shared);

  for (int64 number = block_index(); number < tiled.tile_count; number += block_count()) {
    const AttentionTile tile(tiled, number, small_tile, width * product_side, false);
    const Sight sight(job, tile.offsets);
    typename Tiles::Sums sums = {};
    for (int64 key = 0; key < sight.end_for(tile.first_row + small_tile - 1); key += small_tile) {
      GradientPairs<T, Cached, Tiles, false> pairs(job, tile.offsets, sight, tiles, tile.first_row,
                                                   key);
      pairs.scores.for_each([&](int i, int j, Number& score) {
        summary_of<Number>(tiled, tile.matrix, tile.first_row + Tiles::Pairs::row(i))
            .apply(pairs.seen(i, j), score, pairs.slopes.sums[i][j]);
      });
      tiles.template add_weighted<Cached, false>(
          sums, pairs.slopes,
          rows_of(job, tile.offsets, AttentionOperand::key, key, job.keys, tile.first_feature),
          job.features - tile.first_feature);
    }
    store_gradient(sums, static_cast<Number>(job.scale), tiled.by_query, tile, job.queries,
                   job.features);
  }
}

template <class T, class Cached, int width>
TENON_DEVICE void differentiate_keys(const TiledAttention& tiled) {
  using Number = Computed<T>;
  using Tiles = PairTiles<Number, 4, width>;
  const Attention& job = tiled.attention;
  TENON_SHARED typename Tiles::Shared shared;
  Tiles tiles(shared);

  for (int64 number = block_index(); number < tiled.tile_count; number += block_count()) {
    const AttentionTile tile(tiled, number, small_tile, width * product_side, true);
    const Sight sight(job, tile.offsets);
    typename Tiles::Sums by_key = {};
    typename Tiles::Sums by_value = {};
    for (int64 query = sight.first_query_for(tile.first_row); query < job.queries;
         query += small_tile) {
      GradientPairs<T, Cached, Tiles, true> pairs(job, tile.offsets, sight, tiles, query,
                                                  tile.first_row);
      pairs.scores.for_each([&](int i, int j, Number& score) {
        summary_of<Number>(tiled, tile.matrix, query + Tiles::Pairs::column(j))
            .apply(pairs.seen(i, j), score, pairs.slopes.sums[i][j]);
      });
      const auto columns = [&](int name) {
        return rows_of(job, tile.offsets, name, query, job.queries, tile.first_feature);
      };
      tiles.template add_weighted<T, false>(by_key, pairs.slopes, columns(AttentionOperand::query),
                                            job.features - tile.first_feature);
      tiles.template add_weighted<T, true>(by_value, pairs.scores,
                                           columns(AttentionOperand::result),
                                           job.value_features - tile.first_feature);
    }
    store_gradient(by_key, static_cast<Number>(job.scale), tiled.by_key, tile, job.keys,
                   job.features);
    store_gradient(by_value, Number{1}, tiled.by_value, tile, job.keys, job.value_features);
  }
}

}  // namespace tenon::gpu
