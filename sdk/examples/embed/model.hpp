// The network of all-MiniLM-L6-v2: a small BERT, whose outputs are averaged over a text.
#pragma once

#include <cstdint>
#include <functional>
#include <tenon/tenon.hpp>

namespace embed {

using tenon::Tensor;

/// The model was trained for no more.
inline constexpr std::int64_t most_tokens = 256;
/// The weight that has a row for each token of the vocabulary.
inline constexpr const char* words_name = "embeddings.word_embeddings.weight";

/// Gives a unit vector for each row of `ids`. The bool `mask` is false where those are padding.
using Model = std::function<Tensor(const Tensor& ids, const Tensor& mask)>;

/// The weights have the names of Hugging Face's `BertModel`. It is fastest if they are frozen.
Model minilm(const tenon::NamedTensors& weights);

}  // namespace embed
