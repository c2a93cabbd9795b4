// MiniLM on Tenon, through the model of the example embed.
#include <tenon/ops/operators.hpp>
#include <tenon/ops/views.hpp>

#include "embed/model.hpp"
#include "runtime.hpp"
#include "workloads/minilm.hpp"

namespace tenon::bench {

MiniLm make_minilm(std::span<MiniLmWeight> weights) {
  NamedTensors named;
  named.reserve(weights.size());
  for (const auto& [name, shape, values] : weights) {
    named.push_back({name, freeze(reshape(runtime().asarray(values), shape))});
  }
  return [model = embed::minilm(named)](std::span<std::int64_t> all_ids, std::int64_t texts) {
    const Tensor ids = reshape(runtime().asarray(all_ids), {texts, -1});
    const Tensor vectors = model(ids, ids >= 0);
    const auto* const first = vectors.data<const float>();
    return std::vector(first, first + vectors.size());
  };
}

}  // namespace tenon::bench
