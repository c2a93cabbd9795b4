// Attention for few queries, as in decoding, where reading the keys and values is all the work.
// They are read once, in vectors and in their own dtype, for the heads that share them.
#pragma once

#include "kernels/attention_scores.cuh"
#include "kernels/vectors.cuh"

namespace tenon::gpu {

using Features = Vector<float, few_queries_width>;

/// One feature of a query's result, from some keys: its weights are exp(score - peak).
struct PartialResult {
  float sum;
  float peak;
  float total;
};

/// Of `part(i)` for each `i` below the count.
template <class Part>
TENON_DEVICE PartialResult merge_results(int64 count, const Part& part) {
  PartialResult whole{0, -infinity<float>(), 0};
  for (int64 i = 0; i < count; ++i) whole.peak = fmax(whole.peak, part(i).peak);
  for (int64 i = 0; i < count; ++i) {
    const PartialResult own = part(i);
    const float weight = exp(own.peak - reference_for(whole.peak));
    whole.sum = fma(own.sum, weight, whole.sum);
    whole.total = fma(own.total, weight, whole.total);
  }
  return whole;
}

TENON_DEVICE AttentionOffsets offsets_of_row(const FewQueries& few, int64 matrix, int64 row) {
  AttentionOffsets offsets = few.attention.batch.offsets(matrix);
  const AttentionOffsets own = few.rows.offsets(row);
  TENON_UNROLL
  for (int i = 0; i <= AttentionOperand::count; ++i) offsets.bytes[i] += own[i];
  return offsets;
}

TENON_DEVICE float* partial_row(const FewQueries& few, int64 matrix, int64 row, int64 part) {
  return few.partial_sums + ((matrix * few.row_count.value + row) * few.parts.value + part) *
                                (few.attention.value_features + 2);
}

template <class T>
TENON_DEVICE void store_result(const FewQueries& few, int64 matrix, int64 row, int64 feature,
                               const PartialResult& whole) {
  const AttentionOperand& result = few.attention.operands[AttentionOperand::result];
  at<T>(result.data, offsets_of_row(few, matrix, row)[AttentionOperand::result] +
                         feature * result.column_stride) =
      cast<T>(whole.sum * share_of(whole.total));
}

/// A thread's features of one query, and of its result from the keys of the thread's team.
class QueryShare {
 public:
  /// A row past the last sees nothing.
  template <class T>
  TENON_DEVICE void start(const FewQueries& few, int64 matrix, int64 row, int first_feature) {
    const Attention& job = few.attention;
    const AttentionOperand& query = job.operands[AttentionOperand::query];
    const AttentionOffsets offsets =
        offsets_of_row(few, matrix, row < few.row_count.value ? row : 0);
    sight_ = Sight(job, offsets);
    position_ = offsets[AttentionOperand::count];
    end = row < few.row_count.value ? sight_.end_for(position_) : 0;
    TENON_UNROLL
    for (int i = 0; i < few_queries_width; ++i) {
      const int64 offset =
          offsets[AttentionOperand::query] + (first_feature + i) * query.column_stride;
      query_[i] = first_feature < job.features ? cast<float>(at<T>(query.data, offset)) : 0;
      sums[i] = 0;
    }
    peak = -infinity<float>();
    total = 0;
  }

  /// Takes the keys from `first` on that are a `step` apart, and before `stop`. The whole warp must
  /// reach it.
  template <class Pack, int count>
  TENON_DEVICE void take(const FewQueries& few, const Pack (&keys)[count],
                         const Pack (&values)[count], int64 first, int step, int64 stop) {
    float scores[count];
    bool is_seen[count];
    float highest = peak;
    TENON_UNROLL
    for (int k = 0; k < count; ++k) {
      const int64 key = first + k * step;
      scores[k] = dot(few, keys[k]) * static_cast<float>(few.attention.scale);
      is_seen[k] =
          key < end && key < stop &&
          (!has_mask(few.attention) || sight_.apply_mask(few.attention, position_, key, scores[k]));
      if (is_seen[k]) highest = fmax(highest, scores[k]);
    }
    const float fading = exp(peak - reference_for(highest));
    peak = highest;
    total *= fading;
    TENON_UNROLL
    for (float& sum : sums.elements) sum *= fading;
    TENON_UNROLL
    for (int k = 0; k < count; ++k) {
      if (!is_seen[k]) continue;
      const float weight = exp(scores[k] - reference_for(peak));
      total += weight;
      TENON_UNROLL
      for (int i = 0; i < few_queries_width; ++i)
        sums[i] = fma(weight, cast<float>(values[k][i]), sums[i]);
    }
  }

  Features sums;
  float peak;
  float total;
  /// It sees no key from this one on.
  int64 end;

 private:
  template <class Pack>
  TENON_DEVICE float dot(const FewQueries& few, const Pack& key) const {
    float sum = 0;
    TENON_UNROLL
    for (int i = 0; i < few_queries_width; ++i) sum = fma(query_[i], cast<float>(key[i]), sum);
    for (int distance = 1; distance < 1 << few.team_bits; distance *= 2)
      sum += shuffle(sum, lane_index() ^ distance);
    return sum;
  }

  Features query_;
  Sight sight_;
  int64 position_;
};

/// Merges the teams' results for one row. The whole block must reach it.
template <class T>
TENON_DEVICE void deliver_row(const FewQueries& few, const QueryShare& share, int64 matrix,
                              int64 row, int64 part) {
  TENON_SHARED Features sums[product_threads];
  TENON_SHARED float peaks[product_threads];
  TENON_SHARED float totals[product_threads];
  barrier();
  sums[thread_index()] = share.sums;
  peaks[thread_index()] = share.peak;
  totals[thread_index()] = share.total;
  barrier();
  const int feature = thread_index();
  const int64 features = few.attention.value_features;
  if (feature >= features || row >= few.row_count.value) return;
  const PartialResult whole = merge_results(product_threads >> few.team_bits, [&](int64 team) {
    const int64 thread = (team << few.team_bits) + feature / few_queries_width;
    return PartialResult{sums[thread][feature % few_queries_width], peaks[thread], totals[thread]};
  });
  if (few.parts.value == 1) return store_result<T>(few, matrix, row, feature, whole);
  float* const partial = partial_row(few, matrix, row, part);
  partial[feature] = whole.sum;
  if (feature != 0) return;
  partial[features] = whole.peak;
  partial[features + 1] = whole.total;
}

/// T is the type of the queries and the result, and Cached that of the keys and values. Neither is
/// double.
template <class T, class Cached, int rows>
TENON_DEVICE void attend_for_few(const FewQueries& few) {
  using Pack = Vector<Cached, few_queries_width>;
  // So many keys are under way at once.
  constexpr int ahead = sizeof(Cached) == 2 && rows == 1 ? 4 : 2;
  const Attention& job = few.attention;
  const int teams = product_threads >> few.team_bits;
  const int first_feature = (thread_index() & ((1 << few.team_bits) - 1)) * few_queries_width;

  for (int64 block = block_index(); block < few.matrices * few.parts.value * few.row_blocks.value;
       block += block_count()) {
    int64 matrix = block;
    const int64 first_row = split_off(matrix, few.row_blocks) * rows;
    const int64 part = split_off(matrix, few.parts);
    QueryShare shares[rows];
    int64 end = 0;
    TENON_UNROLL
    for (int i = 0; i < rows; ++i) {
      shares[i].template start<T>(few, matrix, first_row + i, first_feature);
      end = shares[i].end > end ? shares[i].end : end;
    }
    const int64 length = few.parts.quotient(end + few.parts.value - 1);
    const int64 stop = (part + 1) * length < end ? (part + 1) * length : end;
    const AttentionOffsets offsets = job.batch.offsets(matrix);
    const auto read = [&](int name, int64 key, int64 features) {
      const AttentionOperand& operand = job.operands[name];
      if (key >= stop || first_feature >= features) return Pack{};
      return load_vector<Cached, few_queries_width>(
          reinterpret_cast<const Cached*>(operand.data +
                                          (offsets[name] + key * operand.row_stride)) +
          first_feature);
    };

    for (int64 start = part * length; start < stop; start += ahead * teams) {
      const int64 first = start + (thread_index() >> few.team_bits);
      Pack keys[ahead];
      Pack values[ahead];
      TENON_UNROLL
      for (int k = 0; k < ahead; ++k) {
        keys[k] = read(AttentionOperand::key, first + k * teams, job.features);
        values[k] = read(AttentionOperand::value, first + k * teams, job.value_features);
      }
      TENON_UNROLL
      for (QueryShare& share : shares) share.take(few, keys, values, first, teams, stop);
    }
    TENON_UNROLL
    for (int i = 0; i < rows; ++i) deliver_row<T>(few, shares[i], matrix, first_row + i, part);
  }
}

template <class T>
TENON_DEVICE void merge_attention_parts(const FewQueries& few) {
  const int64 features = few.attention.value_features;
  for (int64 number = block_index(); number < few.matrices * few.row_count.value;
       number += block_count()) {
    int64 matrix = number;
    const int64 row = split_off(matrix, few.row_count);
    if (thread_index() >= features) return;
    const PartialResult whole = merge_results(few.parts.value, [&](int64 part) {
      const float* const partial = partial_row(few, matrix, row, part);
      return PartialResult{partial[thread_index()], partial[features], partial[features + 1]};
    });
    store_result<T>(few, matrix, row, thread_index(), whole);
  }
}

}  // namespace tenon::gpu
