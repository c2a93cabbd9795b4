// What the attention operators of several domains share.
#pragma once

#include "operators/call.hpp"

namespace tenon::onnx {

/// (N, S, heads * D) as (N, heads, S, D). A tensor of four axes is that already.
Tensor split_heads(const Tensor& x, std::int64_t heads);
Tensor merge_heads(const Tensor& x);

/// What hides keys from queries, and what is added to their scores.
struct Masks {
  /// Hides the keys for which a bool tensor is false, or adds a floating one.
  void add(const Tensor& mask);
  /// One tensor for both, or none.
  [[nodiscard]] Tensor combined() const;

  Tensor visible;
  Tensor bias;
};

/// For each query and key, (queries, keys): how far the key lies after the query's own place.
Tensor key_distances(const Call& call, std::int64_t queries, std::int64_t keys);

/// Turns pairs of the first features of x (N, heads, S, D) by angles (N, S, pairs).
Tensor rotated(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool is_interleaved);

}  // namespace tenon::onnx
