// Plans the kernels of attention and of its gradient.
#include "kernels/attention.hpp"

#include <bit>
#include <cmath>
#include <optional>

#include "kernels/sorting.hpp"

namespace tenon::gpu {
namespace {

using Name = AttentionOperand::Name;
using AttentionTensors = std::array<Tensor, AttentionOperand::count>;

/// The query heads that share each head of the keys and values, or 0 if those two differ in it.
int64 group_size(const WholeCall& call, const AttentionTensors& tensors) {
  if (!call.attribute<bool>("enable_gqa")) return 1;
  const int64 of_keys = tensors[Name::key].size(-3);
  const int64 of_values = tensors[Name::value].size(-3);
  if (std::min(of_keys, of_values) > 1 && of_keys != of_values) return 0;
  return tensors[Name::query].size(-3) / std::max(of_keys, of_values);
}

AttentionCall::Batch batch_of(const AttentionTensors& tensors, int64 group) {
  const Tensor& result = tensors[Name::result];
  AttentionCall::Batch batch;
  for (int axis = 1; axis <= result.ndim() - 2; ++axis) {
    std::array<int64, AttentionOperand::count + 1> strides{};
    for (int name = 0; name < AttentionOperand::count; ++name) {
      const bool is_number = name == Name::causal_offset || name == Name::key_length;
      strides[name] = trailing_stride(tensors[name], is_number ? axis : axis + 2);
    }
    int64 size = result.size(-2 - axis);
    if (axis == 1 && group > 1) {
      auto within = strides;
      within[Name::key] = within[Name::value] = 0;
      batch.add(group, within);
      size /= group;
      for (std::size_t i = 0; i < strides.size(); ++i) strides[i] += within[i] * (group - 1);
    }
    batch.add(size, strides);
  }
  return batch;
}

/// Casts what the kernels cannot read as it is. `dtype` is that of the queries and of the `result`
/// operand. Nothing, for a batch that only the definition can describe.
std::optional<AttentionCall> attention_of(const WholeCall& call, AttentionTensors tensors,
                                          DType dtype) {
  const int64 group = group_size(call, tensors);
  if (group == 0) return {};
  const bool is_mixed = tensors[Name::key].dtype() != tensors[Name::value].dtype();
  for (const Name name : {Name::query, Name::key, Name::value, Name::result}) {
    if (is_mixed || name == Name::query || name == Name::result)
      tensors[name] = in_dtype(tensors[name], dtype);
  }
  AttentionCall attention{tensors, batch_of(tensors, group), {}};
  // One more axis may come for the queries.
  if (attention.batch.axes().size() >= most_attention_axes) return {};

  Attention& job = attention.job;
  for (int name = 0; name < AttentionOperand::count; ++name) {
    job.operands[name] = {address_of(tensors[name]), trailing_stride(tensors[name], 2),
                          trailing_stride(tensors[name], 1)};
  }
  const auto encoding = [&](Name name) {
    return tensors[name].defined() ? encoding_of(tensors[name].dtype()) : Encoding{};
  };
  job.mask_encoding = encoding(Name::mask);
  job.offset_encoding = encoding(Name::causal_offset);
  job.length_encoding = encoding(Name::key_length);
  job.is_causal = call.attribute<bool>("is_causal") ? 1 : 0;
  job.queries = tensors[Name::query].size(-2);
  job.keys = tensors[Name::key].size(-2);
  job.features = tensors[Name::key].size(-1);
  job.value_features = tensors[Name::value].size(-1);
  job.scale = call.attribute<std::optional<double>>("scale").value_or(
      1 / std::sqrt(static_cast<double>(std::max<int64>(job.features, 1))));
  job.batch = attention.batch.strides<int64, most_attention_axes>();
  return attention;
}

/// Whether each key and each value is a few aligned vectors, which one warp can hold.
bool has_vector_cache(const AttentionCall& attention) {
  const auto suits = [&](Name name) {
    const Tensor& x = attention[name];
    int64 bits = reinterpret_cast<std::intptr_t>(address_of(x));
    for (int axis = 2; axis <= x.ndim(); ++axis) bits |= trailing_stride(x, axis);
    return x.size(-1) % few_queries_width == 0 && x.size(-1) <= 32 * few_queries_width &&
           trailing_stride(x, 1) == bytes_of(x.dtype()) && bits % 16 == 0;
  };
  return suits(Name::key) && suits(Name::value);
}

void attend_for_few(const WholeCall& call, const AttentionCall& attention) {
  const Attention& job = attention.job;
  AttentionCall::Batch batch;
  AttentionCall::Batch rows;
  std::array<int64, AttentionOperand::count + 1> query_strides{};
  for (const Name name : {Name::query, Name::result})
    query_strides[name] = job.operands[name].row_stride;
  query_strides.back() = 1;
  rows.add(job.queries, query_strides);
  for (const auto& axis : attention.batch.axes()) {
    (axis.strides[Name::key] == 0 && axis.strides[Name::value] == 0 ? rows : batch)
        .add(axis.size, axis.strides);
  }

  const int64 rows_at_once = rows.count() == 1 ? 1 : few_queries_rows;
  const int64 row_blocks = divide_up(rows.count(), rows_at_once);
  const int64 blocks = batch.count() * row_blocks;
  // A part of fewer keys would not make up for the pass that merges the parts.
  constexpr int64 least_part = 256;
  const int64 parts = std::max<int64>(
      std::min(4 * call.properties().multiprocessors / blocks, job.keys / least_part), 1);
  const auto vectors =
      static_cast<uint64>(std::max(job.features, job.value_features) / few_queries_width);
  const auto partial_count =
      static_cast<std::size_t>(batch.count() * rows.count() * parts * (job.value_features + 2));
  FewQueries few{.attention = job,
                 .rows = rows.strides<int64, most_attention_axes>(),
                 .row_count = divisor<int64>(rows.count()),
                 .row_blocks = divisor<int64>(row_blocks),
                 .team_bits = std::countr_zero(std::bit_ceil(vectors)),
                 .parts = divisor<int64>(parts),
                 .partial_sums = parts > 1 ? call.scratch<float>(partial_count) : nullptr,
                 .matrices = batch.count()};
  few.attention.batch = batch.strides<int64, most_attention_axes>();
  const DType dtype = attention[Name::query].dtype();
  call.run("attention_few.cuh", "attend_for_few",
           {dtype, attention[Name::key].dtype(), rows_at_once}, {blocks * parts, product_threads},
           few);
  if (parts == 1) return;
  call.run("attention_few.cuh", "merge_attention_parts", {dtype},
           {batch.count() * rows.count(), static_cast<int>(job.value_features)}, few);
}

/// How many features a tile has of a result with so many.
int64 tile_width(const AttentionCall& attention, int64 features) {
  return features > small_tile && attention[Name::query].dtype() != DType::float64 ? large_tile
                                                                                   : small_tile;
}

/// Cuts the matrices into tiles, and gives their grid.
Grid cut_into_tiles(TiledAttention& tiled, const AttentionCall& attention, int64 row_tiles,
                    int64 feature_tiles) {
  tiled.row_tiles = divisor<int64>(std::max<int64>(row_tiles, 1));
  tiled.feature_tiles = divisor<int64>(std::max<int64>(feature_tiles, 1));
  tiled.tile_count = attention.batch.count() * row_tiles * feature_tiles;
  return {tiled.tile_count, product_threads};
}

bool attend(const WholeCall& call) {
  const Tensor result = call.output();
  const std::optional attention =
      attention_of(call,
                   {call.input(0), call.input(1), call.input(2), call.input(3), call.input(4),
                    call.input(5), result},
                   result.dtype());
  if (!attention) return false;
  const Attention& job = attention->job;
  const bool is_narrow = result.dtype() != DType::float64;
  if (is_narrow && job.queries <= 2 * few_queries_rows && has_vector_cache(*attention)) {
    attend_for_few(call, *attention);
    return true;
  }

  TiledAttention tiled{};
  tiled.attention = job;
  tiled.only_repairs = attend_in_library(call, *attention) ? 1 : 0;
  const bool is_tall = is_narrow && job.queries > small_tile &&
                       attention->batch.count() * divide_up(job.queries, large_tile) >=
                           call.properties().multiprocessors;
  const int64 height = is_tall ? large_tile : small_tile;
  const int64 width = tile_width(*attention, job.value_features);
  const Grid grid = cut_into_tiles(tiled, *attention, divide_up(job.queries, height),
                                   divide_up(job.value_features, width));
  call.run("attention.cuh", "attend_in_tiles",
           {result.dtype(), (*attention)[Name::key].dtype(), height / product_side,
            width / product_side},
           grid, tiled);
  return true;
}

bool differentiate_attention(const WholeCall& call) {
  const Tensor grad = call.input(0);
  const Tensor query = call.input(1);
  // Two 16-bit operands stay so, if the sums are float32.
  const DType sums = call.output().dtype();
  const DType dtype = grad.dtype() == query.dtype() && sums == DType::float32 &&
                              call.input(2).dtype() == call.input(3).dtype()
                          ? query.dtype()
                          : sums;
  const std::optional attention =
      attention_of(call, {query, call.input(2), call.input(3), call.input(4), {}, {}, grad}, dtype);
  if (!attention) return false;
  const Attention& job = attention->job;
  const std::array results{call.contiguous_output(0), call.contiguous_output(1),
                           call.contiguous_output(2)};
  TiledAttention tiled{};
  tiled.attention = job;
  tiled.summaries = call.scratch<char>(
      static_cast<std::size_t>(attention->batch.count() * job.queries * 4 * bytes_of(sums)));
  tiled.by_query = address_of(results[0]);
  tiled.by_key = address_of(results[1]);
  tiled.by_value = address_of(results[2]);

  constexpr const char* header = "attention_gradient.cuh";
  const DType cached = (*attention)[Name::key].dtype();
  const Grid summaries = cut_into_tiles(tiled, *attention, divide_up(job.queries, small_tile), 1);
  call.run(header, "summarize_queries", {dtype, cached}, summaries, tiled);
  const auto differentiate = [&](const char* function, int64 rows, int64 features) {
    const int64 width = tile_width(*attention, features);
    const Grid grid =
        cut_into_tiles(tiled, *attention, divide_up(rows, small_tile), divide_up(features, width));
    call.run(header, function, {dtype, cached, width / product_side}, grid, tiled);
  };
  differentiate("differentiate_queries", job.queries, job.features);
  differentiate("differentiate_keys", job.keys, std::max(job.features, job.value_features));
  for (std::size_t i = 0; i < results.size(); ++i) call.deliver(results[i], i);
  return true;
}

}  // namespace

void register_attention(const Registration& registration) {
  registration.kernel("scaled_dot_product_attention", whole_call<attend>,
                      {.dtypes = dtypes::floating, .argument_count = 9});
  registration.kernel("attention_gradient", whole_call<differentiate_attention>,
                      {.dtypes = dtypes::floating});
}

}  // namespace tenon::gpu
