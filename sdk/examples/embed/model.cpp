// BERT's encoder, in Tenon's ops.
#include "model.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <tenon/tenon.hpp>

namespace embed {
namespace {

constexpr std::int64_t heads = 12;
constexpr std::int64_t width = 384;

/// The weights whose names start with a prefix.
struct Part {
  [[nodiscard]] Tensor at(const std::string& name) const { return all.at(prefix + name); }
  [[nodiscard]] Tensor project(const std::string& name, const Tensor& x) const {
    return linear(x, at(name + ".weight"), at(name + ".bias"));
  }
  [[nodiscard]] Tensor normalize(const std::string& name, const Tensor& x) const {
    return layer_norm(x, at(name + ".weight"), at(name + ".bias"), {.eps = 1e-12});
  }

  const tenon::NamedTensors& all;
  std::string prefix;
};

Tensor encode(const Part& layer, const Tensor& x, const Tensor& visible) {
  // From (texts, tokens, width) to (texts, heads, tokens, features), without a copy.
  const auto by_head = [&](const std::string& name) {
    const Tensor y = layer.project("attention.self." + name, x);
    return permute_dims(reshape(y, {x.size(0), x.size(1), heads, -1}), {0, 2, 1, 3});
  };
  const Tensor seen = scaled_dot_product_attention(by_head("query"), by_head("key"),
                                                   by_head("value"), {.attn_mask = visible});
  const Tensor joined = reshape(permute_dims(seen, {0, 2, 1, 3}), x.shape());
  const Tensor y = layer.normalize("attention.output.LayerNorm",
                                   x + layer.project("attention.output.dense", joined));
  const Tensor wide = gelu(layer.project("intermediate.dense", y));
  return layer.normalize("output.LayerNorm", y + layer.project("output.dense", wide));
}

}  // namespace

Model minilm(const tenon::NamedTensors& weights) {
  if (weights.at(words_name).size(-1) != width) {
    throw std::runtime_error("the model is not a MiniLM: its vectors do not have 384 features");
  }
  return tenon::compile([weights](const Tensor& ids, const Tensor& mask) {
    const Part input{weights, "embeddings."};
    // Every text has the first token type.
    const Tensor positions = input.at("position_embeddings.weight")[{.stop = ids.size(1)}] +
                             input.at("token_type_embeddings.weight")[0];
    Tensor x = input.normalize("LayerNorm", embedding(weights.at(words_name), ids) + positions);
    const Tensor visible = expand_dims(mask, {1, 2});
    for (int i = 0;; ++i) {
      const Part layer{weights, "encoder.layer." + std::to_string(i) + "."};
      const auto is_its = [&](const auto& weight) { return weight.name.starts_with(layer.prefix); };
      if (i > 0 && std::ranges::none_of(weights, is_its)) break;
      x = encode(layer, x, visible);
    }
    // The sum points the same way as the mean.
    const Tensor total = squeeze(matmul(expand_dims(mask, 1), x), 1);
    return total / vector_norm(total, -1, {.keepdims = true});
  });
}

}  // namespace embed
