// Attention in tiles. A block keeps its queries' results in registers while the keys pass by, and
// scales them down whenever it meets a larger score (Milakov and Gimelshein; Dao and others). So no
// score is ever stored.
#pragma once

#include "kernels/attention_tiles.cuh"

namespace tenon::gpu {

/// T is the type of the queries and the result, and Cached that of the keys and values.
template <class T, class Cached, int height, int width>
TENON_DEVICE void attend_in_tiles(const TiledAttention& tiled) {
  using Number = Computed<T>;
  using Tiles = PairTiles<Number, height, width>;
  using Sums = typename Tiles::Sums;
  using Name = AttentionOperand::Name;
  constexpr int rows = height * product_side;
  const Attention& job = tiled.attention;
  TENON_SHARED typename Tiles::Shared shared;
  Tiles tiles(shared);

  for (int64 number = block_index(); number < tiled.tile_count; number += block_count()) {
    const AttentionTile tile(tiled, number, rows, width * product_side, false);
    const int64 features = job.value_features - tile.first_feature;
    Sums sums = {};
    const auto for_each_result = [&](const auto& visit) {
      const Lines result =
          rows_of(job, tile.offsets, Name::result, tile.first_row, job.queries, tile.first_feature);
      sums.for_each([&](int i, int j, Number sum) {
        if (Sums::row(i) >= result.count || Sums::column(j) >= features) return;
        visit(at<T>(const_cast<char*>(result.data),
                    Sums::row(i) * result.line_stride + Sums::column(j) * result.step),
              i, sum);
      });
    };
    if (tiled.only_repairs != 0) {
      bool is_special = false;
      for_each_result(
          [&](T stored, int, Number) { is_special |= !isfinite(cast<Number>(stored)); });
      if (!tiles.any(is_special)) continue;
    }

    const Sight sight(job, tile.offsets);
    const int64 end = sight.end_for(tile.first_row + rows - 1);
    Number peaks[height];
    // Of this thread's columns alone.
    Number totals[height] = {};
    TENON_UNROLL
    for (Number& peak : peaks) peak = -infinity<Number>();
    for (int64 key = 0; key < end; key += small_tile) {
      auto pairs = tiles.template dots<T, Cached>(
          rows_of(job, tile.offsets, Name::query, tile.first_row, job.queries),
          rows_of(job, tile.offsets, Name::key, key, end), job.features);
      const SeenPairs seen = Tiles::template score<false>(job, sight, pairs, tile.first_row, key);
      TENON_UNROLL
      for (int i = 0; i < height; ++i) {
        Number peak = peaks[i];
        TENON_UNROLL
        for (const Number score : pairs.sums[i]) peak = fmax(peak, score);
        peak = Tiles::along_row(peak, [](Number a, Number b) { return fmax(a, b); });
        const Number fading = exp(peaks[i] - reference_for(peak));
        peaks[i] = peak;
        totals[i] *= fading;
        TENON_UNROLL
        for (Number& sum : sums.sums[i]) sum *= fading;
        TENON_UNROLL
        for (int j = 0; j < 4; ++j) {
          Number& pair = pairs.sums[i][j];
          pair = seen(i, j) ? exp(pair - reference_for(peak)) : hidden_weight<Number>;
          totals[i] += pair;
        }
      }
      tiles.template add_weighted<Cached, true>(
          sums, pairs, rows_of(job, tile.offsets, Name::value, key, end, tile.first_feature),
          features);
    }

    TENON_UNROLL
    for (Number& total : totals)
      total = share_of(Tiles::along_row(total, [](Number a, Number b) { return a + b; }));
    for_each_result([&](T& result, int i, Number sum) { result = cast<T>(sum * totals[i]); });
  }
}

}  // namespace tenon::gpu
