// The chain of ops that do not fuse, compiled and op by op.
#include "chain.hpp"

#include <tenon/tenon.hpp>

#include "harness.hpp"
#include "runtime.hpp"

namespace tenon::bench {
namespace {

/// Ten times over: eight kernels, none of them elementwise, and two views.
Tensor chain(Tensor x, const Tensor& weight) {
  for (int link = 0; link < 10; ++link) {
    const Tensor scores = matmul(matmul(x, weight), matrix_transpose(x));
    const Tensor pairs = reshape(matmul(softmax(scores, -1), x), {8, 4, 2});
    x = layer_norm(concat({sum(pairs, -1), max(pairs, -1)}, 1));
  }
  return x;
}

Work chain_work(bool is_compiled) {
  const auto random_matrix = [] {
    const Tensor made = runtime().empty({8, 8}, DType::float32);
    fill_random(made.raw()->data, DType::float32, made.size());
    return made;
  };
  const Tensor x = random_matrix();
  const Tensor weight = random_matrix() / 8;
  const auto compiled = compile([](const Tensor& a, const Tensor& b) { return chain(a, b); });
  return {
      .run = [=] { static_cast<void>(is_compiled ? compiled(x, weight) : chain(x, weight)); },
      .check =
          [=] { return max(abs(compiled(x, weight) - chain(x, weight))).item<float>() < 1e-4; }};
}

}  // namespace

void add_chain() {
  add_workload("chain/100_ops", [] { return chain_work(true); });
  add_workload("eager_tenon/chain/100_ops", [] { return chain_work(false); });
}

}  // namespace tenon::bench
