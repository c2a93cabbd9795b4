// A training step on Tenon, through the network and the step of the example train, and AdamW.
#include "runtime.hpp"
#include "train/network.hpp"
#include "workloads/training.hpp"

namespace tenon::bench {

Trainer make_trainer(std::span<float> images, std::span<std::int64_t> labels) {
  const Tensor x = reshape(runtime().asarray(images), {-1, train::batch_size, 1, 28, 28});
  const Tensor y = reshape(runtime().asarray(labels), {-1, train::batch_size});
  const train::Network network(runtime());
  const auto optimizer = std::make_shared<nn::AdamW>(network.parameters());
  return [=](std::int64_t batch) {
    return train::train_step(network, *optimizer, x[batch], y[batch]).item<double>();
  };
}

AdamWStep make_adamw(std::span<float> parameter, std::span<float> gradient) {
  const nn::Module module(runtime());
  const nn::Parameter x = module.parameter("x", runtime().asarray(parameter));
  x->set_grad(runtime().asarray(gradient));
  return [x, optimizer = std::make_shared<nn::AdamW>(module.parameters())] {
    optimizer->step();
    return x->raw()->data;
  };
}

}  // namespace tenon::bench
