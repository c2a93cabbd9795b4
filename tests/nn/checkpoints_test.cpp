// What optimizers keep beside their moments, and checkpoints of earlier releases.
#include "nn/fixture.hpp"

namespace tenon::test {
namespace {

struct Single : nn::Module {
  Single(const nn::Scope& scope, DType dtype)
      : Module(scope), w(parameter("w", runtime().ones({1}, dtype))) {}

  /// With a gradient of 1.
  void train(nn::Optimizer& optimizer, int steps) const {
    for (int i = 0; i < steps; ++i) {
      w->set_grad(ones_like(w->detach()));
      optimizer.step();
    }
  }

  nn::Parameter w;
};

TEST_F(Networks, SixteenBitParametersTakeStepsThatTheyCannotShow) {
  for (const DType dtype : {DType::bfloat16, DType::float16}) {
    const Single net(runtime, dtype);
    nn::AdamW adam(net.parameters());
    net.train(adam, 100);
    nn::save_checkpoint(runtime, path, {{"model", net}, {"optimizer", adam}});
    net.train(adam, 100);
    EXPECT_NEAR(net.w->item<double>(), 0.798, 0.002);

    const Single resumed(runtime, dtype);
    nn::AdamW other(resumed.parameters());
    nn::load_checkpoint(runtime, path, {{"model", resumed}, {"optimizer", other}});
    resumed.train(other, 100);
    EXPECT_EQ(snapshot(other.state()), snapshot(adam.state()));

    // A value that the host sets overrides the master.
    net.w.set(runtime.full({1}, 4.0));
    nn::Sgd sgd(net.parameters());
    net.train(sgd, 250);
    net.train(adam, 1);
    EXPECT_NEAR(net.w->item<double>(), 3.75, 0.002);
  }
}

TEST_F(Networks, OptionsThatCannotWorkAreRefusedBeforeAnyChange) {
  const Single net(runtime, DType::float32);
  nn::Sgd heavy(net.parameters(), {.momentum = 0.5, .nesterov = true});
  nn::save_checkpoint(runtime, path, {{"model", net}, {"optimizer", heavy}});
  nn::Sgd plain(net.parameters());
  net.train(plain, 1);
  const auto before = std::pair(snapshot(plain.state()), values(*net.w));
  EXPECT_ERROR(nn::load_checkpoint(runtime, path, {{"model", net}, {"optimizer", plain}},
                                   {"optimizer.momentum"}),
               invalid_argument, "nesterov");
  std::vector<NamedTensor> state = plain.state();
  state.front().tensor = runtime.full({}, -1.0);
  EXPECT_ERROR(plain.set_state(state), invalid_argument, "lr");
  EXPECT_EQ(std::pair(snapshot(plain.state()), values(*net.w)), before);
}

TEST_F(Networks, CheckpointsRestoreTheOptionsOfOptimizers) {
  const auto check_resumes = [&]<class Kind>(const Single& net, Kind trained, const Single& other,
                                             Kind plain) {
    net.train(trained, 3);
    other.train(plain, 1);
    nn::save_checkpoint(runtime, path, {{"model", net}, {"optimizer", trained}});
    nn::load_checkpoint(runtime, path, {{"model", other}, {"optimizer", plain}});
    net.train(trained, 3);
    other.train(plain, 3);
    EXPECT_EQ(snapshot(plain.state()), snapshot(trained.state()));
    EXPECT_EQ(values(*other.w), values(*net.w));
  };
  const Single a(runtime, DType::float32);
  const Single b(runtime, DType::float32);
  const nn::SgdOptions heavy{.momentum = 0.5, .weight_decay = 0.1, .nesterov = true};
  check_resumes(a, nn::Sgd(a.parameters(), heavy), b, nn::Sgd(b.parameters()));
  check_resumes(a, nn::Sgd(a.parameters()), b, nn::Sgd(b.parameters(), heavy));
  check_resumes(a, nn::AdamW(a.parameters(), {.beta1 = 0.5, .eps = 0.1}), b,
                nn::AdamW(b.parameters()));

  const nn::AdamW own(b.parameters(), {.beta1 = 0.25});
  nn::load_checkpoint(runtime, path, {{"model", b}, {"optimizer", own}}, {"optimizer.beta1"});
  EXPECT_EQ(snapshot(own.state())["beta1"], Numbers{0.25});
  EXPECT_EQ(snapshot(own.state())["eps"], Numbers{0.1});
}

// Release 0.1 saved the file, after three steps of both optimizers on a bfloat16 and a float32 one.
TEST_F(Networks, ACheckpointOfVersion1Loads) {
  const Single narrow(runtime, DType::bfloat16);
  const Single wide(runtime, DType::float32);
  nn::AdamW adam(narrow.parameters(), {.beta1 = 0.5});
  nn::Sgd sgd(wide.parameters(), {.momentum = 0.5});
  std::int64_t step = 0;
  nn::load_checkpoint(
      runtime, CHECKPOINT_VERSION_1,
      {{"narrow", narrow}, {"adam", adam}, {"wide", wide}, {"sgd", sgd}, {"step", step}});
  EXPECT_EQ(step, 3);
  EXPECT_EQ(random_state(runtime).seed, 7);
  EXPECT_EQ(adam.lr(), 0.125);
  EXPECT_EQ(snapshot(adam.state())["w.exp_avg"], Numbers{0.875});
  EXPECT_EQ(snapshot(adam.state())["beta1"], Numbers{0.5});
  narrow.train(adam, 1);
  wide.train(sgd, 1);
  EXPECT_NEAR(narrow.w->item<double>(), 0.5, 0.01);
  EXPECT_EQ(wide.w->item<double>(), 1 - (0.125 * (1 + 1.5 + 1.75 + 1.875)));
}

}  // namespace
}  // namespace tenon::test
