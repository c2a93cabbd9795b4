// The network of the example embed, from token ids to unit vectors, with random weights.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness.hpp"

namespace tenon::bench {

inline constexpr std::int64_t minilm_width = 384;

struct MiniLmWeight {
  std::string name;
  Sizes shape;
  std::vector<float> values;
};

/// Computes the vectors of some texts of one length, whose ids follow one another.
using MiniLm = std::function<std::vector<float>(std::span<std::int64_t> ids, std::int64_t texts)>;

/// Each library has its own, in a source file beside its main one.
MiniLm make_minilm(std::span<MiniLmWeight> weights);

inline std::vector<MiniLmWeight> random_minilm_weights() {
  constexpr std::int64_t width = minilm_width;
  std::vector<MiniLmWeight> weights;
  const auto add = [&](const std::string& name, const Sizes& shape, float scale = 0.03F) {
    std::vector<float> values(product(shape));
    fill_random(values.data(), DType::float32, product(shape));
    for (float& value : values) value *= scale;
    weights.push_back({name, shape, std::move(values)});
  };
  const auto add_affine = [&](const std::string& name, const Sizes& shape) {
    add(name + ".weight", shape, shape.size() == 1 ? 0.7F : 0.03F);
    add(name + ".bias", {shape.front()});
  };
  add("embeddings.word_embeddings.weight", {30522, width});
  add("embeddings.position_embeddings.weight", {512, width});
  add("embeddings.token_type_embeddings.weight", {2, width});
  add_affine("embeddings.LayerNorm", {width});
  for (int layer = 0; layer < 6; ++layer) {
    const std::string prefix = "encoder.layer." + std::to_string(layer) + ".";
    for (const char* name : {"self.query", "self.key", "self.value", "output.dense"}) {
      add_affine(prefix + "attention." + name, {width, width});
    }
    add_affine(prefix + "attention.output.LayerNorm", {width});
    add_affine(prefix + "intermediate.dense", {4 * width, width});
    add_affine(prefix + "output.dense", {width, 4 * width});
    add_affine(prefix + "output.LayerNorm", {width});
  }
  return weights;
}

inline Work minilm_work(std::int64_t texts, std::int64_t tokens) {
  std::vector<MiniLmWeight> weights = random_minilm_weights();
  const MiniLm model = make_minilm(weights);
  const auto ids = std::make_shared<std::vector<std::int64_t>>(texts * tokens);
  fill_random(ids->data(), DType::int64, texts * tokens);
  const auto vectors = std::make_shared<std::vector<float>>();
  // tests/models holds the example against PyTorch. Here, a text's vector must have length 1, and
  // not depend on the other texts.
  const auto check = [=] {
    const std::vector<float> alone = model(std::span(*ids).last(tokens), 1);
    double squares = 0;
    for (const float x : alone) squares += x * x;
    return std::abs(squares - 1) < 1e-4 &&
           std::ranges::equal(
               alone, std::span(*vectors).last(alone.size()),
               [](float a, float b) { return std::abs(a - b) < 1e-4; });
  };
  // In each layer: the six projections, and attention's two products.
  const std::int64_t per_token = 6 * minilm_width * ((12 * minilm_width) + (2 * tokens));
  return {.run = [=] { *vectors = model(*ids, texts); },
          .check = check,
          .multiply_adds = texts * tokens * per_token};
}

inline void add_minilm() {
  add_workload("minilm/1x16", [] { return minilm_work(1, 16); });
  add_workload("minilm/1x128", [] { return minilm_work(1, 128); });
  add_workload("minilm/32x128", [] { return minilm_work(32, 128); });
}

}  // namespace tenon::bench
