// Tensors with labelled axes, and their contraction by one matmul.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <tenon/ops/products.hpp>

namespace tenon::ops {

/// A number for each axis of a tensor, which names it.
using Labels = Shape;

bool has_label(const auto& labels, std::int64_t label) {
  return std::ranges::find(labels, label) != labels.end();
}

struct Term {
  Tensor tensor;
  Labels labels;

  [[nodiscard]] std::int64_t axis_of(std::int64_t label) const {
    return std::ranges::find(labels, label) - labels.begin();
  }

  /// A view with an axis for each label of `order`, which has all of this term's. The others have
  /// size 1.
  [[nodiscard]] Tensor arranged(const Labels& order) const;
};

/// The term without its axes of size 1, which therefore broadcast.
Term squeezed(const Tensor& tensor, const Labels& labels);

/// Sums products over the labels that both have, and that are not `kept`. The result has first the
/// other labels of both, then those of `a` alone, and then those of `b` alone.
Term contract(const Term& a, const Term& b, std::span<const std::int64_t> kept,
              const MatmulOptions& options = {});

}  // namespace tenon::ops
