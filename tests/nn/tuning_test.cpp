// What fine-tuning needs: layers over given tensors, one's own optimizer, and clipping.
#include "nn/fixture.hpp"

namespace tenon::test {
namespace {

using Tuning = Networks;

TEST_F(Tuning, LayersAdoptTensorsWithoutACopyOrADraw) {
  const Tensor matrix = counting(runtime, {256, 256}, DType::bfloat16);
  const Tensor filters = reshape(matrix, {256, 1, 16, 16});
  const Tensor row = clone(matrix[0]);
  const auto draws = random_state(runtime);
  const auto before = runtime.memory_statistics().used_bytes;
  const nn::Module net(runtime);
  const nn::Linear fc(net.child("fc"), matrix, row);
  const nn::Conv2d conv(net.child("conv"), filters);
  const nn::LayerNorm norm(net.child("norm"), row);
  const nn::BatchNorm batch(net.child("batch"), row, row);
  EXPECT_LT(runtime.memory_statistics().used_bytes - before, 512);
  EXPECT_EQ(random_state(runtime).draws, draws.draws);
  EXPECT_EQ(values(fc(row)), values(linear(row, matrix, row)));
  EXPECT_TRUE(fc.weight->requires_grad());
  EXPECT_FALSE(matrix.requires_grad() || conv.bias->defined());
  EXPECT_ERROR(nn::Linear(runtime, row), shape, "needs 2 axes");
  EXPECT_ERROR(nn::Linear(runtime, matrix, matrix), shape, "does not fit");
}

TEST_F(Tuning, ANameFromAFileStaysTextInAnError) {
  const nn::Module net(runtime);
  EXPECT_ERROR(net.set_state({{"a\x1b[2J", runtime.zeros({})}}), not_found, R"(a\u001b[2J)");
}

TEST_F(Tuning, OneTensorInTwoLayersIsOneParameter) {
  const Tensor table = counting(runtime, {4, 2});
  const nn::Module net(runtime);
  const nn::Embedding words(net.child("words"), table);
  const nn::Linear head(net.child("head"), table);
  EXPECT_EQ(net.parameters().size(), 1);
  net.to(DType::float64);
  EXPECT_EQ(words.weight->raw(), head.weight->raw());
}

TEST_F(Tuning, AnAdapterTrainsOverAFrozenBaseThatGetsNoMoments) {
  const nn::Module net(runtime);
  const nn::Linear base(net.child("base"), freeze(counting(runtime, {2, 2})));
  const nn::Linear adapter(net.child("adapter"), runtime.zeros({2, 2}));
  nn::Sgd sgd(net.parameters(), {.lr = 1, .momentum = 0.5});
  const Tensor x = runtime.ones({2});
  sum(base(x) + adapter(x)).backward();
  sgd.step();
  EXPECT_EQ(values(*adapter.weight), Numbers(4, -1));
  EXPECT_TRUE(base.weight->is_frozen());
  EXPECT_FALSE(snapshot(sgd.state()).contains("base.weight.momentum_buffer"));
}

TEST_F(Tuning, LayersStartInTheDtypeThatTheyAreGiven) {
  const nn::Module net(runtime);
  const DType half = DType::float16;
  const nn::Linear fc(net.child("fc"), 2, 2, {.dtype = half});
  const nn::Conv1d conv(net.child("conv"), 2, 2, 1, {.dtype = half});
  const nn::LayerNorm norm(net.child("norm"), 2, {.dtype = half});
  const nn::BatchNorm batch(net.child("batch"), 2, {.dtype = half});
  const nn::Embedding words(net.child("words"), 2, 2, {}, half);
  for (const auto& [name, x] : net.state())
    EXPECT_EQ(x.dtype(), name == "batch.num_batches_tracked" ? DType::int64 : half) << name;
  EXPECT_ERROR(nn::LayerNorm(runtime, 2, {.dtype = DType::int8}), dtype, "floating");
}

/// Steps against the sign of a decaying sum of gradients.
class Signum : public nn::Optimizer {
 public:
  Signum(const std::vector<nn::Parameter>& parameters, double lr, double decay)
      : Optimizer(parameters, {{"lr", "decay"}, {lr, decay}, rule}) {}

 private:
  static nn::UpdateRule rule(const std::vector<double>& options) {
    return {{"total"},
            [decay = options[1]](const std::vector<Tensor>& old, const Tensor& gradient,
                                 const Tensor& lr, const Tensor& /*step*/) {
              const Tensor total = decay * old[1] + gradient;
              return std::vector{old[0] - lr * sign(total), total};
            }};
  }
};

TEST_F(Tuning, OnesOwnOptimizerStepsAndResumes) {
  const nn::Module net(runtime);
  const nn::Parameter x = net.parameter("x", runtime.zeros({2}));
  Signum first(net.parameters(), 0.5, 1);
  x->set_grad(runtime.asarray({4.0F, -1.0F}));
  first.step();
  first.save(path);
  Signum second(net.parameters(), 9, 0);
  second.load(path);
  x->set_grad(runtime.asarray({-2.0F, 2.0F}));
  second.step();
  EXPECT_EQ(values(*x), (Numbers{-1, 0}));
}

TEST_F(Tuning, ClippingLimitsTheJointNormOrEachValue) {
  const nn::Module net(runtime);
  const nn::Parameter a = net.parameter("a", runtime.zeros({1}, DType::float16));
  const nn::Parameter b = net.parameter("b", runtime.zeros({1}));
  const nn::Parameter unused = net.parameter("unused", runtime.zeros({1}));
  const auto clip = [&](double limit) { return nn::clip_grad_norm(net.parameters(), limit); };
  a->set_grad(runtime.full({1}, 30000, DType::float16));
  b->set_grad(runtime.full({1}, -40000.0));
  EXPECT_FLOAT_EQ(clip(1e6).item<float>(), 50000);
  EXPECT_EQ(values(a->grad()), Numbers{30000});
  compile([&] { return clip(5); })();
  EXPECT_EQ(values(a->grad()), Numbers{3});
  EXPECT_FLOAT_EQ(b->grad().item<float>(), -4);
  nn::clip_grad_value(net.parameters(), 2);
  EXPECT_EQ(values(b->grad()), Numbers{-2});
  b->set_grad(runtime.full({1}, INFINITY));
  EXPECT_FALSE(std::isfinite(clip(1).item<double>()));
  EXPECT_EQ(values(a->grad()), Numbers{2});
  EXPECT_FALSE(unused->grad().defined());
  EXPECT_ERROR(clip(-1), invalid_argument, "at least 0");
}

}  // namespace
}  // namespace tenon::test
