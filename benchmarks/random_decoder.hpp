// The network of the example generate, at the sizes of SmolLM2-135M, with random bfloat16 weights.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <tenon/tenon.hpp>

#include "generate/decoder.hpp"
#include "harness.hpp"

namespace tenon::bench {

/// The same on the default device of each runtime. The example reads its weights from a file, so
/// they pass through one.
inline std::vector<generate::Decoder> random_decoders(const std::vector<Runtime>& runtimes,
                                                      std::int64_t capacity) {
  const generate::Architecture sizes{.layers = 30,
                                     .heads = 9,
                                     .key_heads = 3,
                                     .features = 64,
                                     .context = capacity,
                                     .epsilon = 1e-5,
                                     .rotary_base = 1e5};
  const generate::WeightNames names{"embedding", "norm",  "output", "layer", "norm1",
                                    "query",     "key",   "value",  "none",  "none",
                                    "mix",       "norm2", "gate",   "up",    "down"};
  const std::int64_t width = sizes.heads * sizes.features;
  const std::int64_t shared = sizes.key_heads * sizes.features;
  constexpr std::int64_t hidden = 1536;
  constexpr std::int64_t vocabulary = 49'152;

  NamedTensors weights;
  const auto add = [&](const std::string& name, const Shape& shape) {
    const Tensor x = runtimes.front().empty(shape, DType::bfloat16, Cpu{});
    fill_random(x.raw()->data, x.dtype(), x.size());
    weights.push_back({name + ".weight", shape.size() == 1 ? x : x / 64});
  };
  add(names.embedding, {vocabulary, width});
  add(names.final_norm, {width});
  for (std::int64_t i = 0; i < sizes.layers; ++i) {
    const std::string prefix = names.layer + std::to_string(i) + ".";
    for (const auto& name : {names.attention_norm, names.feed_norm}) add(prefix + name, {width});
    for (const auto& name : {names.query, names.attention_output})
      add(prefix + name, {width, width});
    for (const auto& name : {names.key, names.value}) add(prefix + name, {shared, width});
    for (const auto& name : {names.gate, names.up}) add(prefix + name, {hidden, width});
    add(prefix + names.down, {width, hidden});
  }

  const std::string path = std::filesystem::temp_directory_path() /
                           ("tenon-decoder-" + std::to_string(getpid()) + ".safetensors");
  save_all(path, weights);
  std::vector<generate::Decoder> decoders;
  for (const Runtime& runtime : runtimes) {
    generate::Checkpoint checkpoint{FileReader(path), names, sizes};
    decoders.emplace_back(runtime, checkpoint, generate::DecoderOptions{.capacity = capacity});
  }
  std::filesystem::remove(path);
  return decoders;
}

}  // namespace tenon::bench
