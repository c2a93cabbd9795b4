// The network of the Llama and Qwen models, with a cache of its keys and values.
#pragma once

#include <functional>
#include <span>

#include "checkpoint.hpp"
#include "weights.hpp"

namespace generate {

struct DecoderOptions {
  /// The most tokens that it will see.
  std::int64_t capacity;
  /// Else the cache is float16, and activations meet quantised weights in 8 bits, and on a GPU
  /// 16-bit weights in their dtype.
  bool is_float32 = false;
  /// Else only the last token has logits.
  bool gives_all_logits = false;
};

class Decoder {
 public:
  /// It takes the checkpoint's file and closes it, which frees the metadata.
  Decoder(const tenon::Runtime& runtime, Checkpoint& checkpoint, const DecoderOptions& options);

  /// The logits of what follows some tokens, a row for each or for the last. The cache has the
  /// `position` tokens before them.
  [[nodiscard]] Tensor operator()(std::span<const Token> tokens, std::int64_t position) const;

 private:
  tenon::Runtime runtime_;
  bool gives_all_logits_;
  /// One plan for each number of tokens, at any position.
  std::function<Tensor(const Tensor& tokens, const Tensor& position)> step_;
};

}  // namespace generate
