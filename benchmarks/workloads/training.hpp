// A training step of the example train: forward pass, cross-entropy, backward pass and AdamW.
// Also AdamW alone, on one large parameter.
#pragma once

#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "harness.hpp"

namespace tenon::bench {

/// Learns from one batch, by its index, and returns the loss.
using Trainer = std::function<double(std::int64_t batch)>;

/// Each library has its own, in a source file beside its main one. It copies the images, of
/// (batches, 64, 1, 28, 28), and their labels.
Trainer make_trainer(std::span<float> images, std::span<std::int64_t> labels);

/// Makes a step of AdamW, with PyTorch's default options, and returns the parameter's elements.
using AdamWStep = std::function<const void*()>;

/// Each library has its own too. It copies the parameter, and the gradient that every step uses.
AdamWStep make_adamw(std::span<float> parameter, std::span<float> gradient);

inline Work training_work() {
  // Too many to learn by heart, which would make the gradients subnormal.
  constexpr std::int64_t batches = 32;
  std::vector<float> images(batches * 64 * 28 * 28);
  std::vector<std::int64_t> labels(batches * 64);
  fill_random(images.data(), DType::float32, std::ssize(images));
  fill_random(labels.data(), DType::int64, std::ssize(labels));
  for (std::int64_t& label : labels) label %= 10;
  const auto step = [train = make_trainer(images, labels)](std::int64_t batch) {
    return train(batch % batches);
  };
  // tests/nn holds the arithmetic against PyTorch. Here, the loss must start near that of a guess,
  // and fall on a batch that is repeated.
  const auto check = [=] {
    const double first = step(0);
    for (int i = 0; i < 10; ++i) step(0);
    return std::abs(first - std::log(10)) < 0.5 && step(0) < 0.95 * first;
  };
  return {.run = [=, batch = std::int64_t{0}]() mutable { step(batch++); }, .check = check};
}

inline Work adamw_work() {
  constexpr std::int64_t count = 16 << 20;
  std::vector<float> start(count);
  std::vector<float> gradient(count);
  fill_random(start.data(), DType::float32, count);
  fill_random(gradient.data(), DType::float32, count);
  const AdamWStep step = make_adamw(start, gradient);
  // While the gradient stays the same, a step decays the parameter and moves it by the learning
  // rate.
  const auto check = [step, start = std::move(start), gradient = std::move(gradient)] {
    return matches(step(), DType::float32, count, 1e-6, [&](std::int64_t i) {
      const auto next = [&](double x) {
        return (x * (1 - 1e-5)) - std::copysign(1e-3, gradient[i]);
      };
      return next(next(start[i]));
    });
  };
  return {.run = step, .check = check};
}

inline void add_training() {
  add_workload("training/cnn", training_work);
  add_workload("training/adamw", adamw_work);
}

}  // namespace tenon::bench
