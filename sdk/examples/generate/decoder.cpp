// The network of the Llama and Qwen models, in Tenon's ops.
#include "decoder.hpp"

#include <cmath>
#include <stdexcept>

namespace generate {
namespace {

using tenon::DType;

/// A longer prompt goes in pieces, which bounds the memory of its activations.
constexpr std::size_t most_tokens_at_once = 192;

struct Layer {
  Tensor attention_norm, query_norm, key_norm, feed_norm;
  Projections attention_input, attention_output, feed_input, feed_output;
  /// The cache, as (heads, positions, features).
  Tensor keys, values;
};

/// Where the tokens of one step stand.
struct Places {
  Tensor first;
  Tensor each;
  Tensor cosines;
  Tensor sines;
};

class Network {
 public:
  Network(const Weights& weights, const WeightNames& names, const Architecture& architecture,
          const DecoderOptions& options)
      : sizes_(architecture),
        options_(options),
        embedding_(weights, {names.embedding}),
        output_(!sizes_.may_tie || weights.has(names.output + ".weight")
                    ? Projections(weights, {names.output})
                    : embedding_),
        final_norm_(weights.vector(names.final_norm + ".weight")),
        frequencies_(frequencies(weights.runtime())) {
    if (weights.has(names.layer + std::to_string(sizes_.layers) + "." + names.query + ".weight")) {
      throw std::runtime_error("the model has more layers than the " +
                               std::to_string(sizes_.layers) + " that it is said to have");
    }
    const DType dtype = options.is_float32 ? DType::float32 : DType::float16;
    const tenon::Runtime& runtime = weights.runtime();
    // The CPU reads keys fastest with their positions adjacent, and a GPU with their features so.
    const auto cache = [&](bool is_transposed) {
      const std::int64_t heads = sizes_.key_heads;
      return is_transposed ? matrix_transpose(
                                 runtime.zeros({heads, sizes_.features, options.capacity}, dtype))
                           : runtime.zeros({heads, options.capacity, sizes_.features}, dtype);
    };
    for (std::int64_t i = 0; i < sizes_.layers; ++i) {
      const std::string prefix = names.layer + std::to_string(i) + ".";
      const auto norm = [&](const std::string& name, bool is_needed) {
        return weights.vector(prefix + name + ".weight", is_needed);
      };
      Projections attention_input(weights,
                                  {prefix + names.query, prefix + names.key, prefix + names.value});
      const std::int64_t shared = sizes_.key_heads * sizes_.features;
      if (attention_input.sizes() != std::vector{sizes_.heads * sizes_.features, shared, shared}) {
        throw std::runtime_error("the weights of " + prefix + names.query +
                                 " and its kin do not fit the model's heads");
      }
      layers_.push_back({norm(names.attention_norm, true),
                         norm(names.query_norm, false),
                         norm(names.key_norm, false),
                         norm(names.feed_norm, true),
                         std::move(attention_input),
                         {weights, {prefix + names.attention_output}},
                         {weights, {prefix + names.gate, prefix + names.up}},
                         {weights, {prefix + names.down}},
                         cache(runtime.default_device() == tenon::Cpu{}),
                         cache(false)});
    }
  }

  Tensor operator()(const Tensor& tokens, const Tensor& position) const {
    const Tensor each = position + tokens.runtime().arange(tokens.size(0), DType::int64);
    const Tensor angles = astype(reshape(each, {-1, 1, 1}), DType::float32) * frequencies_;
    const Places places{position, reshape(each, {1, -1, 1}), cos(angles), sin(angles)};
    Tensor x = embedding_.rows(tokens);
    for (const Layer& layer : layers_) {
      Tensor seen = attend(layer, normalized(x, layer.attention_norm), places);
      if (&layer == &layers_.back() && !options_.gives_all_logits) {
        x = x[{.start = -1}];
        seen = seen[{.start = -1}];
      }
      x = x + project(layer.attention_output, seen)[0];
      const std::vector<Tensor> wide = project(layer.feed_input, normalized(x, layer.feed_norm));
      x = x + project(layer.feed_output, silu(wide[0]) * wide[1])[0];
    }
    return project(output_, normalized(x, final_norm_))[0];
  }

 private:
  [[nodiscard]] Tensor frequencies(const tenon::Runtime& runtime) const {
    const auto pairs = static_cast<std::size_t>(sizes_.features / 2);
    const std::vector<double>& divisors = sizes_.rotary_divisors;
    if (!divisors.empty() && divisors.size() != pairs)
      throw std::runtime_error("the model's rotary factors do not fit its heads");
    std::vector<float> all(pairs);
    for (std::size_t i = 0; i < pairs; ++i) {
      const double frequency =
          std::pow(sizes_.rotary_base, -static_cast<double>(i) / static_cast<double>(pairs));
      all[i] = static_cast<float>(divisors.empty() ? frequency : frequency / divisors[i]);
    }
    return freeze(runtime.asarray(all));
  }

  [[nodiscard]] std::vector<Tensor> project(const Projections& layers, const Tensor& x) const {
    return layers(x, !options_.is_float32);
  }

  [[nodiscard]] Tensor normalized(const Tensor& x, const Tensor& weight) const {
    return weight.defined() ? rms_norm(x, weight, {.eps = sizes_.epsilon}) : x;
  }

  [[nodiscard]] Tensor attend(const Layer& layer, const Tensor& x, const Places& places) const {
    const std::vector<Tensor> parts = project(layer.attention_input, x);
    const auto split = [&](const Tensor& y, std::int64_t heads) {
      return reshape(y, {x.size(0), heads, sizes_.features});
    };
    const auto turn = [&](const Tensor& y, const Tensor& norm) {
      return rotary_embedding(normalized(y, norm), places.cosines, places.sines,
                              {.interleaved = sizes_.rotates_neighbours});
    };
    const auto by_head = [](const Tensor& y) { return permute_dims(y, {1, 0, 2}); };
    const auto keep = [&](const Tensor& cache, const Tensor& y) {
      scatter(cache, places.each, astype(by_head(y), cache.dtype(), {.copy = false}), 1,
              {.out = cache});
    };
    keep(layer.keys, turn(split(parts[1], sizes_.key_heads), layer.key_norm));
    keep(layer.values, split(parts[2], sizes_.key_heads));
    const Tensor seen = scaled_dot_product_attention(
        by_head(turn(split(parts[0], sizes_.heads), layer.query_norm)), layer.keys, layer.values,
        {.is_causal = true, .enable_gqa = true, .causal_offset = places.first});
    return reshape(by_head(seen), {x.size(0), -1});
  }

  Architecture sizes_;
  DecoderOptions options_;
  Projections embedding_;
  Projections output_;
  Tensor final_norm_;
  Tensor frequencies_;
  std::vector<Layer> layers_;
};

}  // namespace

Decoder::Decoder(const tenon::Runtime& runtime, Checkpoint& checkpoint,
                 const DecoderOptions& options)
    : runtime_(runtime), gives_all_logits_(options.gives_all_logits) {
  step_ = tenon::compile(Network(Weights(runtime, std::move(checkpoint.weights)), checkpoint.names,
                                 checkpoint.architecture, options));
}

Tensor Decoder::operator()(std::span<const Token> tokens, std::int64_t position) const {
  std::vector<Tensor> logits;
  for (std::size_t done = 0; done < tokens.size(); done += most_tokens_at_once) {
    const auto piece = tokens.subspan(done, std::min(most_tokens_at_once, tokens.size() - done));
    if (!gives_all_logits_) logits.clear();
    logits.push_back(step_(runtime_.asarray(Tokens(piece.begin(), piece.end())),
                           runtime_.full({}, position, DType::int64)));
    position += std::ssize(piece);
  }
  return logits.size() == 1 ? logits.front() : concat(logits);
}

}  // namespace generate
