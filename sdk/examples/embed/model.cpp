// BERT's encoder, in Tenon's ops.
#include "model.hpp"

#include <algorithm>
#include <stdexcept>
#include <tenon/tenon.hpp>

namespace embed {
namespace {

constexpr std::int64_t heads = 12;
constexpr std::int64_t width = 384;

}  // namespace

Model::Model(const tenon::NamedTensors& weights)
    : words_(weights.at(words_name)),
      positions_(weights.at("embeddings.position_embeddings.weight") +
                 weights.at("embeddings.token_type_embeddings.weight")[0]),
      input_norm_(weights, "embeddings.LayerNorm") {
  if (words_.size(-1) != width) {
    throw std::runtime_error("the model is not a MiniLM: its vectors do not have 384 features");
  }
  while (true) {
    const std::string prefix = "encoder.layer." + std::to_string(layers_.size()) + ".";
    const auto is_in_layer = [&](const auto& tensor) { return tensor.name.starts_with(prefix); };
    if (!layers_.empty() && std::ranges::none_of(weights, is_in_layer)) break;
    const auto part = [&](const char* name) { return Affine(weights, prefix + name); };
    layers_.push_back({.query = part("attention.self.query"),
                       .key = part("attention.self.key"),
                       .value = part("attention.self.value"),
                       .mix = part("attention.output.dense"),
                       .attention_norm = part("attention.output.LayerNorm"),
                       .widen = part("intermediate.dense"),
                       .narrow = part("output.dense"),
                       .output_norm = part("output.LayerNorm")});
  }
}

Tensor Model::Affine::project(const Tensor& x) const { return linear(x, weight, bias); }

Tensor Model::Affine::normalize(const Tensor& x) const {
  return layer_norm(x, weight, bias, {.eps = 1e-12});
}

Tensor Model::Layer::operator()(const Tensor& x, const Tensor& visible) const {
  // From (texts, tokens, width) to (texts, heads, tokens, features), without a copy.
  const auto by_head = [&](const Affine& map) {
    const Tensor parts = reshape(map.project(x), {x.size(0), x.size(1), heads, width / heads});
    return permute_dims(parts, {0, 2, 1, 3});
  };
  const Tensor seen = scaled_dot_product_attention(by_head(query), by_head(key), by_head(value),
                                                   {.attn_mask = visible});
  const Tensor joined = reshape(permute_dims(seen, {0, 2, 1, 3}), x.shape());
  const Tensor y = attention_norm.normalize(x + mix.project(joined));
  return output_norm.normalize(y + narrow.project(gelu(widen.project(y))));
}

Tensor Model::embed(const Tensor& ids, const Tensor& mask) const {
  Tensor x = input_norm_.normalize(embedding(words_, ids) + positions_[{.stop = ids.size(1)}]);
  const Tensor visible = expand_dims(mask, {1, 2});
  for (const Layer& layer : layers_) x = layer(x, visible);
  // The sum points the same way as the mean.
  const Tensor total = squeeze(matmul(expand_dims(mask, 1), x), 1);
  return total / vector_norm(total, -1, {.keepdims = true});
}

}  // namespace embed
