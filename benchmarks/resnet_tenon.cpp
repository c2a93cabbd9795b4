// ResNet-18 on Tenon, through the network of the example classify.
#include <tenon/ops/views.hpp>

#include "classify/resnet.hpp"
#include "runtime.hpp"
#include "workloads/resnet.hpp"

namespace tenon::bench {

ResNet make_resnet(ResNetWeights& weights) {
  NamedTensors named;
  named.reserve(weights.size());
  for (const auto& [name, weight] : weights) {
    named.push_back({name, freeze(reshape(runtime().asarray(weight.values), weight.shape))});
  }
  return [network = classify::resnet18(named)](std::span<float> images, std::int64_t count) {
    return network(runtime().wrap(images, {count, 3, 224, 224})).to_vector<float>();
  };
}

}  // namespace tenon::bench
