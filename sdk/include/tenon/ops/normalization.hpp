// The normalizations of neural networks. A weight or a bias may be left out as `{}`, and may have
// any floating dtype: the result has that of x.
#pragma once

#include <optional>
#include <tenon/call.hpp>
#include <tenon/gradient.hpp>

namespace tenon {

struct LayerNormOptions {
  /// The last sizes of x. By default the shape of the weight or the bias, or else the last size.
  std::optional<Shape> normalized_shape{};
  /// Is added to the variance.
  double eps = 1e-5;
  /// An existing tensor to write into, which may be `x`.
  Tensor out{};
};

/// (x - mean) / sqrt(variance + eps) * weight + bias, with the statistics of the last axes.
inline Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                         const LayerNormOptions& options = {}) {
  using detail::box;
  return detail::invoke<"layer_norm">(
      {box(x), box(weight), box(bias)},
      {{"normalized_shape", box(options.normalized_shape)}, {"eps", box(options.eps)}},
      options.out);
}

/// x / sqrt(mean(x * x) + eps) * weight, with the mean of the last axes.
inline Tensor rms_norm(const Tensor& x, const Tensor& weight = {},
                       const LayerNormOptions& options = {}) {
  using detail::box;
  return detail::invoke<"rms_norm">(
      {box(x), box(weight)},
      {{"normalized_shape", box(options.normalized_shape)}, {"eps", box(options.eps)}},
      options.out);
}

struct GroupNormOptions {
  /// Is added to the variance.
  double eps = 1e-5;
};

/// Normalizes each of `num_groups` runs of channels in each sample of x (N, C, ...), and then
/// scales and shifts each channel.
inline Tensor group_norm(const Tensor& x, std::int64_t num_groups, const Tensor& weight = {},
                         const Tensor& bias = {}, const GroupNormOptions& options = {}) {
  using detail::box;
  return detail::invoke<"group_norm">({box(x), box(weight), box(bias)},
                                      {{"num_groups", box(num_groups)}, {"eps", box(options.eps)}});
}

/// The same with a group for each channel.
inline Tensor instance_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                            const GroupNormOptions& options = {}) {
  using detail::box;
  return detail::invoke<"instance_norm">({box(x), box(weight), box(bias)},
                                         {{"eps", box(options.eps)}});
}

struct BatchNormOptions {
  /// Is added to the variance.
  double eps = 1e-5;
};

/// For inference: (x - running_mean) / sqrt(running_var + eps) * weight + bias. The channels are
/// axis 1 of x, and the other tensors have one element for each.
inline Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                         const Tensor& weight = {}, const Tensor& bias = {},
                         const BatchNormOptions& options = {}) {
  using detail::box;
  return detail::invoke<"batch_norm">(
      {box(x), box(running_mean), box(running_var), box(weight), box(bias)},
      {{"eps", box(options.eps)}});
}

struct BatchNormTrainingOptions {
  /// The batch's share in the new running statistics.
  double momentum = 0.1;
  /// Is added to the variance.
  double eps = 1e-5;
};

struct BatchNormResult {
  Tensor output;
  /// For the caller to keep in place of the old ones. They are detached.
  Tensor running_mean;
  Tensor running_var;
};

/// The same with the batch's own statistics. The running ones move towards its mean and its
/// unbiased variance, or if they are left out, start as those.
inline BatchNormResult batch_norm_training(const Tensor& x, const Tensor& running_mean = {},
                                           const Tensor& running_var = {},
                                           const Tensor& weight = {}, const Tensor& bias = {},
                                           const BatchNormTrainingOptions& options = {}) {
  using detail::box;
  const auto results = detail::invoke_list<"batch_norm_training">(
      {box(x), box(running_mean), box(running_var), box(weight), box(bias)},
      {{"momentum", box(options.momentum)}, {"eps", box(options.eps)}});
  return {results[0], results[1].detach(), results[2].detach()};
}

}  // namespace tenon
