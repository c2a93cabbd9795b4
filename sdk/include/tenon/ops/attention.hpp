// What transformers are made of: linear maps, tables of vectors, and attention. The names and the
// results are PyTorch's.
#pragma once

#include <optional>
#include <tenon/call.hpp>

namespace tenon {

/// x @ transpose(weight) + bias. The weight is (outputs, inputs), or one such row.
inline Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                     const Into& into = {}) {
  using detail::box;
  return detail::invoke<"linear">({box(x), box(weight), box(bias)}, {}, into.out);
}

struct EmbeddingOptions {
  /// A row that gets no gradient. A negative one counts from the end.
  std::optional<std::int64_t> padding_idx{};
};

/// The rows of the matrix `weight` at `indices`. A negative index is out of range.
inline Tensor embedding(const Tensor& weight, const Tensor& indices,
                        const EmbeddingOptions& options = {}) {
  using detail::box;
  return detail::invoke<"embedding">({box(weight), box(indices)},
                                     {{"padding_idx", box(options.padding_idx)}});
}

struct AttentionOptions {
  /// It broadcasts to the scores, (..., queries, keys). Bools say which keys each query sees, and
  /// floats are added.
  Tensor attn_mask{};
  /// Query `i` sees only the keys up to `i`, and of those only what a mask leaves.
  bool is_causal = false;
  /// The factor of the dot products: by default 1 / sqrt(features).
  std::optional<double> scale{};
  /// Axis -3 counts heads, and each head of `key` and `value` serves a run of those of `query`.
  bool enable_gqa = false;
  /// An existing tensor to write into.
  Tensor out{};
  // These are integers that broadcast to the leading axes. As tensors, they need no new plan when
  // they change.
  /// With `is_causal`, query `i` sees the keys up to `i` plus this: those that a cache has already.
  Tensor causal_offset{};
  /// Only so many of the keys take part.
  Tensor key_length{};
};

/// softmax(scale * query @ transpose(key) + mask) @ value, for a query of (..., queries, features),
/// a key of (..., keys, features) and a value of (..., keys, outputs). The leading axes broadcast.
/// A query that sees no key gives zeros.
inline Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                           const Tensor& value,
                                           const AttentionOptions& options = {}) {
  using detail::box;
  return detail::invoke<"scaled_dot_product_attention">(
      {box(query), box(key), box(value), box(options.attn_mask), box(options.causal_offset),
       box(options.key_length)},
      {{"is_causal", box(options.is_causal)},
       {"scale", box(options.scale)},
       {"enable_gqa", box(options.enable_gqa)}},
      options.out);
}

struct RotaryOptions {
  /// A pair is two neighbours, and not one feature from each half.
  bool interleaved = false;
};

/// Turns pairs of x's features by angles. Their cosines and sines have one element for each pair in
/// their last axis, and broadcast to x's other axes. Features past the pairs stay as they are.
inline Tensor rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines,
                               const RotaryOptions& options = {}) {
  using detail::box;
  return detail::invoke<"rotary_embedding">({box(x), box(cosines), box(sines)},
                                            {{"interleaved", box(options.interleaved)}});
}

}  // namespace tenon
