// The same training step on libtorch at its fastest: with the channels last, and a fused AdamW.
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

#include "workloads/training.hpp"

namespace tenon::bench {
namespace {

using at::Tensor;

class AdamW {
 public:
  void add(const Tensor& parameter) {
    parameters_.push_back(parameter);
    means_.push_back(at::zeros_like(parameter));
    squares_.push_back(at::zeros_like(parameter));
  }

  [[nodiscard]] const std::vector<Tensor>& parameters() const { return parameters_; }

  void step(at::TensorList gradients) const {
    const c10::AutoGradMode off(false);
    count_.add_(1);
    at::_fused_adamw_(parameters_, gradients, means_, squares_, {},
                      std::vector(parameters_.size(), count_), 1e-3, 0.9, 0.999, 1e-2, 1e-8, false,
                      false);
  }

 private:
  std::vector<Tensor> parameters_;
  std::vector<Tensor> means_;
  std::vector<Tensor> squares_;
  Tensor count_ = at::zeros({});
};

class Training {
 public:
  Training() {
    add_layer({16, 1, 3, 3});
    add_layer({32, 16, 3, 3});
    add_layer({10, 32 * 7 * 7});
  }

  double step(Tensor x, const Tensor& labels) {
    const std::vector<Tensor>& p = optimizer_.parameters();
    x = at::max_pool2d(at::conv2d(x, p[0], p[1], 1, 1), 2).relu();
    x = at::max_pool2d(at::conv2d(x, p[2], p[3], 1, 1), 2).relu();
    const Tensor loss = at::cross_entropy_loss(at::linear(x.flatten(1), p[4], p[5]), labels);
    loss.backward();

    std::vector<Tensor> gradients(p.size());
    for (std::size_t i = 0; i < p.size(); ++i)
      gradients[i] = std::exchange(p[i].mutable_grad(), {});
    optimizer_.step(gradients);
    return loss.item<double>();
  }

 private:
  void add_layer(const Sizes& shape) {
    const double bound = 1 / std::sqrt(product(shape) / shape[0]);
    Tensor weight = at::empty(shape);
    if (weight.dim() == 4) weight = weight.to(at::MemoryFormat::ChannelsLast);
    for (const Tensor& x : {weight, at::empty({shape[0]})}) {
      optimizer_.add(x.uniform_(-bound, bound).requires_grad_());
    }
  }

  AdamW optimizer_;
};

}  // namespace

Trainer make_trainer(std::span<float> images, std::span<std::int64_t> labels) {
  const c10::InferenceMode off(false);
  const std::int64_t batches = std::ssize(labels) / 64;
  const Tensor x = at::from_blob(images.data(), {batches, 64, 1, 28, 28}).clone();
  const Tensor y = at::from_blob(labels.data(), {batches, 64}, at::kLong).clone();
  return [=, training = Training()](std::int64_t batch) mutable {
    const c10::InferenceMode again(false);
    return training.step(x[batch], y[batch]);
  };
}

AdamWStep make_adamw(std::span<float> parameter, std::span<float> gradient) {
  const auto copy_of = [](std::span<float> x) {
    return at::from_blob(x.data(), {std::ssize(x)}).clone();
  };
  AdamW optimizer;
  optimizer.add(copy_of(parameter));
  return [optimizer, slope = copy_of(gradient)] {
    optimizer.step(slope);
    return optimizer.parameters().front().data_ptr();
  };
}

}  // namespace tenon::bench
