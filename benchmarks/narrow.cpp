// Products with 16-bit and with encoded weights.
#include "narrow.hpp"

#include <tenon/plugin/encoding.hpp>
#include <tenon/tenon.hpp>

#include "harness.hpp"
#include "runtime.hpp"

namespace tenon::bench {
namespace {

/// A model's weights come from memory, so each run takes the next of this many bytes of them.
constexpr std::int64_t bytes_of_weights = 160 << 20;

struct LayerSizes {
  std::int64_t outputs;
  std::int64_t inputs;

  [[nodiscard]] std::string name() const {
    return std::to_string(outputs) + "x" + std::to_string(inputs);
  }
};

Tensor random_of(const Shape& shape, DType dtype) {
  const Tensor made = runtime().empty(shape, dtype);
  fill_random(made.raw()->data, dtype, made.size());
  return made;
}

/// `product(x, weight)` must be near that with `values`, which the weight stands for.
Work product_in_turns(std::int64_t rows, const Tensor& weight, const Tensor& values, bool is_frozen,
                      const std::function<Tensor(const Tensor&, const Tensor&)>& product) {
  const std::int64_t bytes = weight.size() * element_size(weight.dtype());
  std::vector<Tensor> copies(static_cast<std::size_t>(1 + (bytes_of_weights / bytes)));
  const Tensor x = random_of({rows, values.size(1)}, DType::float32);
  for (Tensor& own : copies) {
    own = is_frozen ? freeze(weight) : clone(weight);
    product(x, own);
  }
  const Tensor expected = linear(x, values);
  return {
      .run = [=, turn = std::size_t{0}]() mutable { product(x, copies[turn++ % copies.size()]); },
      .check =
          [=] {
            return (vector_norm(product(x, copies[0]) - expected) / vector_norm(expected))
                       .item<float>() < 0.02;
          },
      .bytes = bytes,
      .multiply_adds = rows * values.size()};
}

Work linear_work(std::int64_t rows, LayerSizes sizes, DType dtype, bool is_frozen) {
  const Tensor weight = random_of({sizes.outputs, sizes.inputs}, dtype);
  return product_in_turns(rows, weight, astype(weight, DType::float32), is_frozen,
                          [](const Tensor& x, const Tensor& own) { return linear(x, own); });
}

Work encoded_work(std::int64_t rows, LayerSizes sizes, const std::string& name,
                  bool int8_activations) {
  const encodings::Encoding encoding = encodings::Choice(name).encoding();
  // Such bytes make scales that are neither subnormal nor large.
  const Tensor bytes =
      (random_of({sizes.outputs, sizes.inputs / encoding.elements * encoding.bytes}, DType::uint8) &
       31) +
      16;
  const Encoded weight = interleave({bytes, name});
  return product_in_turns(
      rows, weight.bytes, dequantize({bytes, name}), true, [=](const Tensor& x, const Tensor& own) {
        return quantized_matmul(x, {own, weight.encoding}, {.int8_activations = int8_activations});
      });
}

void add_halves(std::int64_t rows, LayerSizes sizes, bool is_frozen) {
  for (const DType dtype : {DType::bfloat16, DType::float16}) {
    const std::string name = "half/" + to_string(dtype) + (is_frozen ? "/frozen/" : "/plain/") +
                             sizes.name() + "/" + std::to_string(rows);
    add_workload(name, [=] { return linear_work(rows, sizes, dtype, is_frozen); });
    add_workload("float32_tenon/" + name,
                 [=] { return linear_work(rows, sizes, DType::float32, is_frozen); });
  }
}

}  // namespace

void add_narrow() {
  for (const std::int64_t rows : {1, 2, 4, 8, 16, 64}) {
    for (const bool is_frozen : {false, true}) add_halves(rows, {1536, 576}, is_frozen);
  }
  for (const char* encoding : {"q4_0", "q4_k", "q6_k", "q8_0"}) {
    for (const LayerSizes sizes : {LayerSizes{4096, 4096}, {11008, 4096}, {4096, 11008}}) {
      for (const std::int64_t rows : {1, 128}) {
        const std::string rest =
            "/" + std::string(encoding) + "/" + sizes.name() + "/" + std::to_string(rows);
        add_workload("7b/int8" + rest, [=] { return encoded_work(rows, sizes, encoding, true); });
        if (sizes.outputs != sizes.inputs) continue;
        add_workload("7b/float32" + rest,
                     [=] { return encoded_work(rows, sizes, encoding, false); });
      }
    }
  }
}

}  // namespace tenon::bench
