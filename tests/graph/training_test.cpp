// Modules, leaves' gradients and optimizers inside compiled functions.
#include <gtest/gtest.h>

#include <tenon/nn.hpp>
#include <tenon/tenon.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

struct Small : nn::Module {
  using Module::Module;
  Tensor operator()(const Tensor& x) const { return head(drop(relu(norm(fc(x))))); }

  const nn::Linear fc{child("fc"), 3, 4, {.bias = false}};
  const nn::BatchNorm norm{child("norm"), 4};
  const nn::Dropout drop{child("drop"), 0.25};
  const nn::Linear head{child("head"), 4, 1};
};

/// Trains through changes of every kind, and gives the losses and then the whole state.
Numbers history(bool compiles, int& captures) {
  const Runtime runtime;
  set_random_state(runtime, {.seed = 3, .draws = 0});
  const Small net(runtime);
  nn::AdamW optimizer(net.parameters(), {.lr = 0.01});
  const auto eager = [&](const Tensor& x) {
    ++captures;
    optimizer.zero_grad();
    const Tensor loss = mean(square(net(astype(x, net.fc.weight->dtype())) - 1));
    loss.backward();
    optimizer.step();
    return loss.detach();
  };
  const auto compiled = compile(eager);
  Numbers numbers;
  const auto train = [&] {
    for (int i = 0; i < 3; ++i) {
      const Tensor x = normal(runtime, {8, 3});
      numbers.push_back((compiles ? compiled(x) : eager(x)).item<double>());
    }
  };
  train();
  optimizer.set_lr(0.1);
  train();
  for (const bool mode : {false, true}) {
    net.set_training(mode);
    train();
  }
  net.to(DType::float64);
  train();
  net.head.weight->set_requires_grad(false);
  train();
  for (const auto& list : {net.state(), net.gradients(), optimizer.state()}) {
    for (const auto& [name, x] : list) std::ranges::copy(values(x), std::back_inserter(numbers));
  }
  return numbers;
}

TEST(CompiledTraining, AWholeStepFollowsItsModuleAndOptimizer) {
  int captures = 0;
  const Numbers actual = history(true, captures);
  EXPECT_EQ(captures, 4);
  const Numbers expected = history(false, captures);
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) EXPECT_NEAR(actual[i], expected[i], 1e-4) << i;
}

TEST(CompiledTraining, GradientsAddUpAcrossCallsAndCanBeReadAndWritten) {
  const Runtime runtime;
  const Tensor a = runtime.zeros({2}, DType::bfloat16);
  const Tensor b = runtime.zeros({2}, DType::bfloat16);
  a.set_requires_grad(true);
  b.set_requires_grad(true);
  const auto learn = compile([&] { sum(a + b).backward(); });
  const auto halve = compile([&] {
    if (a.grad().defined()) a.grad() *= 0.5;
  });
  halve();
  for (int i = 0; i < 512; ++i) learn();
  halve();
  EXPECT_EQ(values(a.grad()), Numbers(2, 256));
  EXPECT_EQ(values(b.grad()), Numbers(2, 512));
  compile([&] {
    a.set_grad({});
    b.set_grad({});
    learn();
    halve();
  })();
  EXPECT_EQ(values(a.grad()), Numbers(2, 0.5));
  EXPECT_EQ(values(b.grad()), Numbers(2, 1));
  EXPECT_ERROR(compile([](Tensor x) { sum(x).backward(); })(a), capture, "use grad");
}

TEST(CompiledTraining, ShortGradientsAddUpInFloat32AlsoWhereTheyAreRead) {
  const Runtime runtime;
  const Tensor w = runtime.zeros({1}, DType::bfloat16);
  w.set_requires_grad(true);
  const auto once = compile([&] { return sum(w).backward(), w.grad() * 1; });
  for (int i = 0; i < 300; ++i) std::ignore = once();
  EXPECT_EQ(values(w.grad()), Numbers{300});
  compile([&] {
    w.set_grad({});
    for (int i = 0; i < 300; ++i) sum(w).backward();
  })();
  EXPECT_EQ(values(w.grad()), Numbers{300});
}

TEST(CompiledTraining, AStepTakesUpAParameterThatIsTrainedLater) {
  const Runtime runtime;
  const nn::Module module(runtime);
  const nn::Parameter w = module.parameter("w", runtime.ones({1}));
  nn::Sgd optimizer(module.parameters(), {.lr = 0.5});
  const auto step = compile([&] { optimizer.step(); });
  w->set_requires_grad(false);
  step();
  w->set_requires_grad(true);
  sum(*w).backward();
  step();
  EXPECT_EQ(values(*w), Numbers{0.5});
  EXPECT_ERROR(compile([&] { optimizer.set_lr(1); })(), capture, "between calls");
}

TEST(CompiledTraining, AFunctionMayChangeItsModuleItself) {
  const Runtime runtime;
  const Small net(runtime);
  int captures = 0;
  const auto evaluate = compile([&](Tensor x) {
    ++captures;
    net.to(DType::float64);
    net.set_training(false);
    Tensor y = net(x);
    net.set_training(true);
    return y;
  });
  const Tensor x = runtime.ones({2, 3}, DType::float64);
  for (int i = 0; i < 3; ++i) std::ignore = evaluate(x);
  EXPECT_EQ(captures, 1);
  const Numbers actual = values(evaluate(x));
  net.set_training(false);
  EXPECT_EQ(actual, values(net(x)));
}

TEST(CompiledTraining, AMovedModulesOldTensorsAreFreed) {
  const Runtime runtime;
  const nn::Linear layer(runtime, 512, 512);
  const auto forward = compile([&](Tensor x) { return layer(astype(x, layer.weight->dtype())); });
  const Tensor x = runtime.ones({512});
  for (const DType dtype : {DType::float64, DType::float32, DType::float16}) {
    layer.to(dtype);
    EXPECT_EQ(forward(x).dtype(), dtype);
  }
  EXPECT_LT(runtime.memory_statistics().used_bytes, 1U << 20);
}

}  // namespace
}  // namespace tenon::test
