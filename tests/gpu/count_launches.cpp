// Prints how many kernels the examples' networks launch on the simulated GPU of a config.
#include <iostream>
#include <tenon/tenon.hpp>

#include "classify/resnet.hpp"
#include "train/network.hpp"
#include "workloads/resnet.hpp"

namespace {

using tenon::Tensor;

/// The first call also arranges weights, and makes an optimizer's state.
void report(const tenon::Runtime& runtime, const std::string& name,
            const std::function<void()>& work) {
  const auto count = [&] { return runtime.call("test.launch_count", {})[0].item<std::int64_t>(); };
  work();
  const std::int64_t before = count();
  work();
  std::cout << name << ' ' << count() - before << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const auto runtime = tenon::Runtime::from_file(argv[1]);

  tenon::NamedTensors weights;
  for (const auto& [name, weight] : tenon::bench::random_resnet_weights()) {
    weights.push_back({name, freeze(runtime.empty(weight.shape))});
  }
  const classify::Network resnet = classify::resnet18(weights);
  for (const std::int64_t count : {1, 32}) {
    const Tensor images = runtime.empty({count, 3, 224, 224});
    report(runtime, "resnet18/" + std::to_string(count), [&] { std::ignore = resnet(images); });
  }

  const train::Network network(runtime);
  tenon::nn::AdamW optimizer(network.parameters());
  const Tensor images = runtime.empty({train::batch_size, 1, 28, 28});
  const Tensor labels = runtime.empty({train::batch_size}, tenon::DType::int64);
  report(runtime, "train", [&] { train_step(network, optimizer, images, labels); });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
