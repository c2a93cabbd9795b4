// A training step of rank-8 adapters on the queries and values of a decoder of SmolLM2-135M's
// sizes, with frozen weights, on 1,024 tokens in float32.
#include <memory>
#include <tenon/nn.hpp>

#include "simulation.hpp"

namespace tenon::bench {
namespace {

constexpr std::int64_t tokens = 1024;
constexpr std::int64_t width = 576;
constexpr std::int64_t head = 64;
constexpr std::int64_t shared_width = 192;
constexpr std::int64_t hidden = 1536;
constexpr std::int64_t words = 49152;
constexpr int depth = 30;

/// Each row is a window of one list of numbers, as making them all would take longer than a step.
Tensor matrix(const Runtime& runtime, std::int64_t rows, std::int64_t columns, double seed) {
  const Tensor numbers = scattered(runtime, {rows + columns}, seed, DType::float32) * 0.04;
  return freeze(runtime.wrap(numbers.data<const float>(), {rows, columns}, {.strides = {1, 1}}));
}

struct Adapted : nn::Module {
  Adapted(const nn::Scope& scope, std::int64_t outputs, double seed)
      : Module(scope),
        base(child("base"), matrix(runtime(), outputs, width, seed)),
        down(child("down"), clone(matrix(runtime(), 8, width, seed + 1e4))),
        up(child("up"), clone(matrix(runtime(), outputs, 8, seed + 2e4))) {}

  Tensor operator()(const Tensor& x) const { return base(x) + up(down(x)); }

  const nn::Linear base, down, up;
};

struct Block : nn::Module {
  Block(const nn::Scope& scope, double seed)
      : Module(scope),
        query(child("query"), width, seed),
        value(child("value"), shared_width, seed + 1e3),
        key(child("key"), matrix(runtime(), shared_width, width, seed + 2e3)),
        output(child("output"), matrix(runtime(), width, width, seed + 3e3)),
        gate(child("gate"), matrix(runtime(), hidden, width, seed + 4e3)),
        up(child("up"), matrix(runtime(), hidden, width, seed + 6e3)),
        down(child("down"), matrix(runtime(), width, hidden, seed + 8e3)) {}

  Tensor operator()(Tensor x, const Tensor& cosines, const Tensor& sines) const {
    const auto heads = [](const Tensor& y) {
      return permute_dims(reshape(y, {tokens, -1, head}), {1, 0, 2});
    };
    const auto turned = [&](const Tensor& y) { return rotary_embedding(heads(y), cosines, sines); };
    Tensor y = rms_norm(x, {}, {.eps = 1e-5});
    y = scaled_dot_product_attention(turned(query(y)), turned(key(y)), heads(value(y)),
                                     {.is_causal = true, .enable_gqa = true});
    x = x + output(reshape(permute_dims(y, {1, 0, 2}), {tokens, width}));
    y = rms_norm(x, {}, {.eps = 1e-5});
    return x + down(silu(gate(y)) * up(y));
  }

  const Adapted query, value;
  const nn::Linear key, output, gate, up, down;
};

Simulation adapter_step(const Runtime& runtime) {
  const nn::Module model(runtime);
  const nn::Embedding table(model.child("words"), matrix(runtime, words, width, 0));
  std::vector<Block> blocks;
  blocks.reserve(depth);
  for (int i = 0; i < depth; ++i) blocks.emplace_back(model.child("blocks", i), 3e4 * (i + 1));
  const Tensor angles = scattered(runtime, {tokens, head / 2}, 0, DType::float32) * 3;
  const auto optimizer = std::make_shared<nn::AdamW>(model.parameters());
  const auto step = compile([=, cosines = cos(angles), sines = sin(angles)](const Tensor& ids) {
    Tensor x = table(ids);
    for (const Block& block : blocks) x = block(x, cosines, sines);
    const Tensor loss =
        cross_entropy(linear(rms_norm(x, {}, {.eps = 1e-5}), *table.weight), roll(ids, -1));
    optimizer->zero_grad();
    loss.backward();
    optimizer->step();
    return loss.detach();
  });
  const auto loss = std::make_shared<double>();
  return {[=, ids = runtime.arange(0, tokens, 1, DType::int64) * 47] {
            *loss = step(ids).item<double>();
          },
          [=] { return *loss; }};
}

}  // namespace

void add_adapters(Simulations& all) { all["adapters/step"] = adapter_step; }

}  // namespace tenon::bench
