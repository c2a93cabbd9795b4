// What a model's files say about it, whichever way it was published.
#pragma once

#include <cstdint>
#include <string>
#include <tenon/files.hpp>
#include <vector>

#include "tokenizer.hpp"

namespace generate {

struct Architecture {
  /// Refuses numbers that no model has, before anything is made of that size.
  void check() const;

  std::int64_t layers = 0;
  std::int64_t heads = 0;
  std::int64_t key_heads = 0;
  /// The features of one head.
  std::int64_t features = 0;
  /// The most tokens that it was made for.
  std::int64_t context = 0;
  double epsilon = 0;
  double rotary_base = 0;
  /// For each pair of features, what divides its frequency. It may be empty.
  std::vector<double> rotary_divisors{};
  bool rotates_neighbours = false;
  /// Whether the embedding serves as the output layer, if the file has none.
  bool may_tie = true;
};

/// The names of the weights, without ".weight" or ".bias". A layer's follow its prefix and number.
struct WeightNames {
  std::string embedding, final_norm, output, layer;
  std::string attention_norm, query, key, value, query_norm, key_norm, attention_output;
  std::string feed_norm, gate, up, down;
};

struct Checkpoint {
  tenon::FileReader weights;
  WeightNames names{};
  Architecture architecture{};
  Vocabulary vocabulary{};
  /// The text of its Jinja template. It is empty for a model that only continues a text.
  std::string chat_template{};
};

Checkpoint open_gguf(const tenon::Runtime& runtime, const std::string& path);
/// A folder as Hugging Face's transformers saves it.
Checkpoint open_folder(const std::string& path);

/// Anything but the Llama family and Qwen 2 and 3 is an error.
void check_family(const std::string& name);

}  // namespace generate
