// Losses. A `reduction` is "mean" or "sum" for one number, or "none" for a loss for each target.
#pragma once

#include <cstdint>
#include <string>
#include <tenon/call.hpp>

namespace tenon {

struct MseLossOptions {
  std::string reduction = "mean";
};

/// The squared differences of two tensors of one shape.
inline Tensor mse_loss(const Tensor& x, const Tensor& target, const MseLossOptions& options = {}) {
  using detail::box;
  return detail::invoke<"mse_loss">({box(x), box(target)}, {{"reduction", box(options.reduction)}});
}

struct CrossEntropyOptions {
  /// One for each class. The mean over class indices is then weighted.
  Tensor weight{};
  /// A class index that adds nothing to the loss, and does not count in its mean.
  std::int64_t ignore_index = -100;
  std::string reduction = "mean";
  /// The share of each target that is spread evenly over all classes.
  double label_smoothing = 0;
};

/// The cross-entropy of logits (N, C, ...) or (C,) with class indices (N, ...) or (), or with
/// probabilities in the shape of the logits. An index that is no class is an error.
inline Tensor cross_entropy(const Tensor& x, const Tensor& target,
                            const CrossEntropyOptions& options = {}) {
  using detail::box;
  return detail::invoke<"cross_entropy">({box(x), box(target), box(options.weight)},
                                         {{"ignore_index", box(options.ignore_index)},
                                          {"reduction", box(options.reduction)},
                                          {"label_smoothing", box(options.label_smoothing)}});
}

struct BinaryCrossEntropyOptions {
  /// Factors for the losses, and for their positive parts alone. They broadcast to x.
  Tensor weight{};
  Tensor pos_weight{};
  std::string reduction = "mean";
};

/// The cross-entropy of sigmoid(x) with probabilities of the same shape, without overflow.
inline Tensor binary_cross_entropy_with_logits(const Tensor& x, const Tensor& target,
                                               const BinaryCrossEntropyOptions& options = {}) {
  using detail::box;
  return detail::invoke<"binary_cross_entropy_with_logits">(
      {box(x), box(target), box(options.weight), box(options.pos_weight)},
      {{"reduction", box(options.reduction)}});
}

}  // namespace tenon
