// Attention and rotary embeddings.
#include "operators/attention.hpp"

#include <array>
#include <cmath>

#include "operators/table.hpp"

namespace tenon::onnx {
namespace {

Tensor with_repeated_heads(const Tensor& x, std::int64_t heads) {
  require(x.size(1) != 0 && heads % x.size(1) == 0,
          "the heads of the keys must divide those of the queries");
  const Shape rest = part_of(x.shape(), 2);
  return reshaped(
      broadcast_to(expand_dims(x, 2), joined({x.size(0), x.size(1), heads / x.size(1), rest})),
      joined({x.size(0), heads, rest}));
}

Masks attention_masks(const Call& c, std::int64_t queries, std::int64_t keys) {
  Masks masks;
  if (c.has(3)) {
    // A short one hides the keys that it lacks.
    const bool is_bool = c[3].dtype() == DType::bool_;
    const Tensor mask =
        is_bool || dtypes::floating.contains(c[3].dtype()) ? c[3] : astype(c[3], c[0].dtype());
    Shape lacking = mask.shape();
    lacking[-1] = keys - lacking[-1];
    masks.add(lacking[-1] <= 0
                  ? mask
                  : concat({mask, c.full(lacking, is_bool ? Scalar(false) : Scalar(-INFINITY),
                                         mask.dtype())},
                           -1));
  }
  Tensor distances = key_distances(c, queries, keys) - (c.has(4) ? c[4].size(2) : 0);
  if (c.has(6)) {
    const Tensor lengths = along(c[6], 0, 4);
    masks.add(c.arange(keys) < lengths);
    if (!c.has(4)) distances = distances - (lengths - queries);
  }
  if (c.flag("is_causal")) masks.add(distances <= 0);
  if (const std::int64_t left = c.integer("left_window_size", -1); left >= 0)
    masks.add(distances >= -left);
  if (const std::int64_t right = c.integer("right_window_size", -1); right >= 0)
    masks.add(distances <= right);
  return masks;
}

Items any_attention(const Call& c) {
  const bool is_flat = c[0].ndim() == 3;
  const auto heads_of = [&](std::size_t i, Text name) {
    return split_heads(c[i], is_flat ? c.count(name) : 1);
  };
  const auto after_past = [&](std::size_t i, const Tensor& x) {
    return c.has(i) ? concat({c[i], x}, 2) : x;
  };
  const Tensor query = heads_of(0, "q_num_heads");
  const Tensor key = after_past(4, heads_of(1, "kv_num_heads"));
  const Tensor value = after_past(5, heads_of(2, "kv_num_heads"));
  const double scale = c.real("scale", 1 / std::sqrt(static_cast<double>(query.size(3))));
  const double cap = c.real("softcap", 0);
  const Masks masks = attention_masks(c, query.size(2), key.size(2));
  const auto finished = [&](const Tensor& y) {
    return converted(is_flat ? merge_heads(y) : y, query.dtype());
  };
  if (cap <= 0 && !c.wants(3)) {
    const AttentionOptions options{
        .attn_mask = masks.combined(), .scale = scale, .enable_gqa = key.size(1) != query.size(1)};
    return {finished(scaled_dot_product_attention(query, key, value, options)), key, value,
            Tensor()};
  }

  std::array<Tensor, 4> stages;
  stages[0] = matmul(widened(query), matrix_transpose(with_repeated_heads(key, query.size(1))),
                     {.alpha = scale});
  stages[1] = cap > 0 ? tanh(stages[0] / cap) * cap : stages[0];
  stages[2] = masks.bias.defined() ? stages[1] + masks.bias : stages[1];
  if (masks.visible.defined()) stages[2] = where(masks.visible, stages[2], -INFINITY);
  const Tensor sees_nothing = all(stages[2] == -INFINITY, -1, {.keepdims = true});
  stages[3] = where(sees_nothing, 0, softmax(where(sees_nothing, 0, stages[2])));
  const std::int64_t mode = c.integer("qk_matmul_output_mode", 0);
  require(mode >= 0 && mode < 4, "its qk_matmul_output_mode must be from 0 to 3");
  return {finished(matmul(stages[3], with_repeated_heads(value, query.size(1)))), key, value,
          converted(stages.at(static_cast<std::size_t>(mode)), query.dtype())};
}

Tensor rotary_embedding(const Call& c) {
  const bool is_flat = c[0].ndim() == 3;
  const Tensor x = split_heads(c[0], is_flat ? c.count("num_heads") : 1);
  const std::int64_t features = c.integer("rotary_embedding_dim", 0);
  const auto angles = [&](std::size_t i) {
    return slice(c.has(3) ? take(c[i], c[3], 0) : c[i], -1,
                 {.stop = (features != 0 ? features : x.size(3)) / 2});
  };
  const Tensor y = rotated(x, angles(1), angles(2), c.flag("interleaved"));
  return is_flat ? merge_heads(y) : y;
}

/// One step for each token, on a state (N, heads, key features, value features).
Items linear_attention(const Call& c) {
  const std::int64_t key_heads = c.count("kv_num_heads");
  const std::int64_t heads = c.integer("v_num_heads", 0) != 0 ? c.count("v_num_heads") : key_heads;
  const std::int64_t output_heads = std::max(heads, c.count("q_num_heads"));
  const auto by_head = [&](std::size_t i, std::int64_t count) {
    return split_heads(converted(c[i], DType::float32), count);
  };
  const Tensor query = with_repeated_heads(by_head(0, c.count("q_num_heads")), output_heads);
  const Tensor key = with_repeated_heads(by_head(1, key_heads), heads);
  const Tensor value = by_head(2, heads);
  const std::size_t rule = c.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const Tensor decays = rule < 2 ? exp(by_head(4, heads)) : Tensor();
  const Tensor rates = rule % 2 == 0 ? by_head(5, c[5].size(-1)) : Tensor();
  const double scale =
      c.real("scale", 0) != 0 ? c.real("scale") : 1 / std::sqrt(static_cast<double>(key.size(3)));

  const Shape state_shape{key.size(0), heads, key.size(3), value.size(3)};
  const DType state_dtype = c[c.has(3) ? 3 : 0].dtype();
  Tensor state =
      c.has(3) ? converted(c[3], DType::float32) : c.full(state_shape, 0, DType::float32);
  std::vector outputs{c.full({key.size(0), output_heads, 0, value.size(3)}, 0, DType::float32)};
  std::vector states{c.full(joined({key.size(0), 0, part_of(state_shape, 1)}), 0, DType::float32)};
  for (std::int64_t step = 0; step < key.size(2); ++step) {
    const auto row = [&](const Tensor& x) { return slice(x, 2, {step, step + 1}); };
    if (decays.defined()) state = state * matrix_transpose(row(decays));
    const Tensor update =
        rates.defined() ? row(rates) * (row(value) - matmul(row(key), state)) : row(value);
    state = state + matrix_transpose(row(key)) * update;
    outputs.push_back(
        matmul(row(query), with_repeated_heads(state, output_heads), {.alpha = scale}));
    if (c.wants(2)) states.push_back(expand_dims(state, 1));
  }
  return {converted(merge_heads(concat(outputs, 2)), c[0].dtype()), converted(state, state_dtype),
          converted(concat(states, 1), state_dtype)};
}

}  // namespace

Tensor split_heads(const Tensor& x, std::int64_t heads) {
  if (x.ndim() == 4) return x;
  require(x.ndim() == 3 && heads > 0, "it needs (N, S, features) or (N, heads, S, features)");
  return permute_dims(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), {0, 2, 1, 3});
}

Tensor merge_heads(const Tensor& x) {
  return reshape(permute_dims(x, {0, 2, 1, 3}), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

void Masks::add(const Tensor& mask) {
  if (mask.dtype() == DType::bool_) {
    visible = visible.defined() ? visible & mask : mask;
  } else {
    bias = bias.defined() ? bias + mask : mask;
  }
}

Tensor Masks::combined() const {
  if (!bias.defined()) return visible;
  return visible.defined() ? where(visible, bias, -INFINITY) : bias;
}

Tensor key_distances(const Call& call, std::int64_t queries, std::int64_t keys) {
  return call.arange(keys) - expand_dims(call.arange(queries), 1);
}

Tensor rotated(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool is_interleaved) {
  return tenon::rotary_embedding(x, expand_dims(cosines, -3), expand_dims(sines, -3),
                                 {is_interleaved});
}

void add_attention(Table& table) {
  table.add("Attention", any_attention, {.settings = {3}});
  table.add("LinearAttention", linear_attention);
  table.add("RotaryEmbedding", rotary_embedding, {.settings = {1, 2}});
}

}  // namespace tenon::onnx
