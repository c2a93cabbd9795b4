// The network of all-MiniLM-L6-v2: a small BERT, whose outputs are averaged over a text.
#pragma once

#include <cstdint>
#include <tenon/tenon.hpp>
#include <vector>

namespace embed {

using tenon::Tensor;

class Model {
 public:
  /// The model was trained for no more.
  static constexpr std::int64_t most_tokens = 256;
  /// The weight that has a row for each token of the vocabulary.
  static constexpr const char* words_name = "embeddings.word_embeddings.weight";

  /// The weights have the names of Hugging Face's `BertModel`.
  explicit Model(const tenon::NamedTensors& weights);

  /// A unit vector for each row of `ids`. The bool `mask` is false where those are padding.
  [[nodiscard]] Tensor embed(const Tensor& ids, const Tensor& mask) const;

 private:
  struct Affine {
    Affine(const tenon::NamedTensors& weights, const std::string& name)
        : weight(weights.at(name + ".weight")), bias(weights.at(name + ".bias")) {}

    [[nodiscard]] Tensor project(const Tensor& x) const;
    [[nodiscard]] Tensor normalize(const Tensor& x) const;

    Tensor weight;
    Tensor bias;
  };

  struct Layer {
    [[nodiscard]] Tensor operator()(const Tensor& x, const Tensor& visible) const;

    Affine query, key, value, mix, attention_norm, widen, narrow, output_norm;
  };

  Tensor words_;
  /// With the vector of the first token type added, as every text has that type.
  Tensor positions_;
  Affine input_norm_;
  std::vector<Layer> layers_;
};

}  // namespace embed
