// A small convolutional network for 28 × 28 images, and one step of its training.
#pragma once

#include <tenon/nn.hpp>

namespace train {

namespace nn = tenon::nn;
using tenon::Tensor;

inline constexpr std::int64_t batch_size = 64;

struct Network : nn::Module {
  using Module::Module;

  /// The logits of ten classes, for images of (N, 1, 28, 28).
  Tensor operator()(Tensor x) const {
    // Pooling first gives the same result, and leaves relu a quarter of the work.
    x = relu(max_pool2d(conv1(x), 2));
    x = relu(max_pool2d(conv2(x), 2));
    return fc(reshape(x, {-1, 32 * 7 * 7}));
  }

  const nn::Conv2d conv1{child("conv1"), 1, 16, 3, {.padding = 1}};
  const nn::Conv2d conv2{child("conv2"), 16, 32, 3, {.padding = 1}};
  const nn::Linear fc{child("fc"), 32 * 7 * 7, 10};
};

/// Learns from one batch, and returns its loss.
inline Tensor train_step(const Network& network, nn::Optimizer& optimizer, const Tensor& images,
                         const Tensor& labels) {
  optimizer.zero_grad();
  const Tensor loss = cross_entropy(network(images), labels);
  loss.backward();
  optimizer.step();
  return loss.detach();
}

}  // namespace train
