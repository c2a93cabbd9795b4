// recompute: the same gradients from less that is kept.
#include <gtest/gtest.h>

#include <tenon/check_gradient.hpp>
#include <tenon/tenon.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

class Recompute : public testing::Test {
 protected:
  Runtime runtime;
  Tensor x = variable(runtime, {1, 2, 3});
};

TEST_F(Recompute, HasTheGradientsOfTheFunctionInBothModes) {
  const auto block = recompute([](const std::vector<Tensor>& v) {
    return std::vector{softmax(cumulative_sum(v[0]) * v[1]), v[0]};
  });
  EXPECT_NO_THROW(check_gradient(block, {x, variable(runtime, {0.5})}, {.order = 2}));
  const auto squares = recompute([](const Tensor& a) { return a * a; });
  EXPECT_EQ(values(jvp(squares, x, x).second), (Numbers{2, 8, 18}));
}

TEST_F(Recompute, KeepsOnlyTheInputs) {
  const Tensor weight = normal(runtime, {64, 64});
  weight.set_requires_grad(true);
  const Tensor input = normal(runtime, {1024, 64});
  const auto layers = [&](Tensor a) {
    for (int i = 0; i < 8; ++i) a = tanh(matmul(a, weight) / 8);
    return mean(square(a));
  };
  const auto kept_by = [&](const auto& function) {
    const auto before = runtime.memory_statistics().used_bytes;
    const Tensor loss = function(input);
    const auto after = runtime.memory_statistics().used_bytes;
    return std::pair(after - before, grad(loss, {weight})[0]);
  };
  const auto [all, expected] = kept_by(layers);
  const auto [few, found] = kept_by(recompute(layers));
  EXPECT_GE(all, 8 * 1024 * 64 * 4);
  EXPECT_LT(few, 1024 * 64);
  EXPECT_LT(max(abs(found - expected)).item<double>(), 1e-6);
}

TEST_F(Recompute, UsesTheSameDrawsAgainAndNewOnesInTheNextCall) {
  const Tensor ones = runtime.ones({300});
  ones.set_requires_grad(true);
  const auto block =
      recompute([&](const Tensor& a) { return dropout(a, 0.5) * uniform(runtime, {300}); });
  const Tensor y = block(ones);
  EXPECT_EQ(values(grad(sum(y), {ones})[0]), values(y));
  EXPECT_NE(values(block(ones)), values(y));
}

TEST_F(Recompute, RefusesWritesThatWouldChangeTheSecondRun) {
  const Tensor scale = runtime.ones({});
  const auto writes = recompute([&](const Tensor& a) {
    scale += 1;
    return a * a;
  });
  EXPECT_ERROR(writes(x), capture, "recompute", "cannot be computed again");
  const Tensor y = sum(recompute([&](const Tensor& a) { return a * scale; })(x));
  scale += 1;
  EXPECT_ERROR(y.backward(), gradient, "overwritten");
}

}  // namespace
}  // namespace tenon::test
