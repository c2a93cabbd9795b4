// Modules and layers: names, sharing, moves, modes, and loading that is all or nothing.
#include <fstream>
#include <tenon/plugin.hpp>

#include "nn/fixture.hpp"
#include "support/mock_backend.hpp"

namespace tenon::test {
namespace {

using Modules = Networks;

static_assert(!std::is_copy_assignable_v<nn::Linear> && !std::is_move_assignable_v<Net>);
static_assert(!std::is_constructible_v<nn::Linear, nn::Module, int, int>, "a part needs a name");

TEST_F(Modules, NameTheirStateFromWhereTheyStand) {
  const Net net(runtime);
  EXPECT_EQ(names(net.blocks[1].state()),
            (Names{"fc.weight", "fc.bias", "norm.weight", "norm.bias", "norm.running_mean",
                   "norm.running_var", "norm.num_batches_tracked"}));
  EXPECT_EQ(net.state().size(), 15U);
  EXPECT_EQ(net.state().back().name, "blocks.1.norm.num_batches_tracked");
  EXPECT_EQ(net.parameters().size(), 9U);
  EXPECT_EQ(net.blocks[1].parameters()[0].name(), "blocks.1.fc.weight");
  EXPECT_FALSE(net.head.bias->defined());
}

TEST_F(Modules, RefuseNamesThatAreTakenOrEmpty) {
  const Net net(runtime);
  EXPECT_ERROR(nn::Linear(net.child("head"), 1, 1), invalid_argument, "\"head\" already");
  EXPECT_ERROR(net.buffer("head.weight", runtime.ones({1})), invalid_argument, "already");
  for (const char* name : {"", ".a", "a.", "a..b"}) {
    EXPECT_ERROR(net.child(name), invalid_argument, "empty");
  }
  EXPECT_ERROR(net.parameter("x", Runtime().ones({1})), invalid_argument, "another runtime");
  EXPECT_ERROR(net.parameter("x", runtime.arange(3)), dtype, "int64");
  EXPECT_EQ(net.state().size(), 15U);
}

TEST_F(Modules, ShareEverythingWithTheirCopies) {
  std::optional<Net> first(runtime);
  const Net second = std::move(*first);
  first->head.weight.set(counting(runtime, {2, 3}));
  first->set_training(false);
  first.reset();
  EXPECT_EQ(values(*second.head.weight), (Numbers{0, 1, 2, 3, 4, 5}));
  EXPECT_FALSE(second.blocks[0].drop.training());
  EXPECT_ERROR(second.head.weight.set(runtime.ones({3})), shape, "head.weight", "(2, 3)", "(3,)");
}

TEST_F(Modules, DoNotTieParametersThatStartFromOneTensor) {
  const nn::Module module(runtime);
  const Tensor zero = runtime.zeros({1});
  const nn::Parameter a = module.parameter("a", zero);
  module.parameter("b", zero).set(runtime.ones({1}));
  EXPECT_EQ(values(*a + zero), Numbers{0});
}

TEST_F(Modules, ListASharedParameterOnceAndLoadItUnderEitherName) {
  const nn::Module net(runtime);
  const nn::Embedding words(net.child("words"), 3, 2);
  const nn::Linear head(net.child("head"), words.weight, {.bias = false});
  EXPECT_EQ(net.parameters().size(), 1U);
  EXPECT_EQ(names(net.state()), (Names{"words.weight", "head.weight"}));

  net.to(DType::float64);
  const Tensor x = counting(runtime, {3, 2});
  net.set_state({{"head.weight", x}});
  EXPECT_EQ(values(head(words(runtime.asarray({1})))), (Numbers{3, 13, 23}));
  const Tensor with_nan = sqrt(x - 1);
  net.set_state({{"head.weight", with_nan}, {"words.weight", with_nan}});
  EXPECT_ERROR(net.set_state({{"head.weight", x}, {"words.weight", x + 1}}), invalid_argument,
               "different values", "head.weight and words.weight");
}

TEST_F(Modules, LoadInPlaceAndConvert) {
  const Net saved(runtime);
  backward(saved);
  saved.to(DType::bfloat16);
  saved.save(path);
  saved.to(DType::float32);
  saved.set_training(false);

  const Net net(runtime);
  net.set_training(false);
  const Tensor x = normal(runtime, {4, 3});
  const auto fast = compile([&](const Tensor& input) { return net(input); });
  EXPECT_NE(values(fast(x)), values(saved(x)));
  net.load(path);
  EXPECT_EQ(snapshot(net.state()), snapshot(saved.state()));
  EXPECT_EQ(net.head.weight->dtype(), DType::float32);
  EXPECT_LT(max(abs(fast(x) - saved(x))).item<double>(), 1e-5);
}

TEST_F(Modules, NameAllThatDoesNotFitAndThenChangeNothing) {
  const Net net(runtime);
  const auto before = snapshot(net.state());
  std::vector<NamedTensor> state = Net(runtime).state();
  state[1].tensor = runtime.ones({3});
  state.back().name = "steps";
  save_all(path, state);
  EXPECT_ERROR(net.load(path), shape, path, "missing: blocks.1.norm.num_batches_tracked",
               "unexpected: steps", "misshapen: blocks.0.fc.weight is (3,) instead of (3, 3)");
  EXPECT_ERROR(net.set_state({}), not_found, "and 7 more");

  state = Net(runtime).state();
  state.back().tensor = Runtime().zeros({});
  EXPECT_ERROR(net.set_state(state), invalid_argument, "another runtime");
  Net(runtime).save(path);
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
  EXPECT_ERROR(net.load(path), format, path);
  EXPECT_EQ(snapshot(net.state()), before);
}

TEST_F(Modules, LoadAPartOfAFile) {
  const Net saved(runtime);
  saved.save(path);
  const Block block(runtime);
  const Numbers bias = values(*block.fc.bias);
  block.load(path, {.prefix = "blocks.1", .ignore = {"fc.bias", "norm", "fc.w"}});
  EXPECT_EQ(values(*block.fc.weight), values(*saved.blocks[1].fc.weight));
  EXPECT_EQ(values(*block.fc.bias), bias);
}

TEST_F(Modules, NameAWeightThatCannotBeRead) {
  const nn::Linear layer(runtime, 2, 1);
  const std::string header =
      R"({"weight": {"dtype": "F8_E8M0", "shape": [1, 2], "data_offsets": [4, 6]},
      "bias": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}})";
  std::ofstream(path) << static_cast<char>(header.size()) << std::string(7, 0) << header
                      << std::string(6, 0);
  EXPECT_ERROR(layer.load(path), dtype, "unreadable: weight", "F8_E8M0");
  layer.load(path, {.ignore = {"weight"}});
  EXPECT_EQ(values(*layer.bias), Numbers{0});
}

TEST_F(Modules, ReadAllValuesBeforeWritingAny) {
  const nn::LayerNorm norm(runtime, {1});
  norm.set_state({{"weight", *norm.bias}, {"bias", *norm.weight}});
  EXPECT_EQ(values(concat({*norm.weight, *norm.bias})), (Numbers{0, 1}));
}

TEST_F(Modules, ListSaveAndSetGradients) {
  const Net net(runtime);
  EXPECT_TRUE(net.gradients().empty());
  net.head.weight->set_requires_grad(false);
  backward(net);
  const auto gradients = snapshot(net.gradients());
  EXPECT_EQ(gradients.size(), 8U);
  save_all(path, net.gradients());
  EXPECT_ERROR(net.set_gradients({{"blocks.0.fc.bias", runtime.ones({2})}}), shape, "misshapen");
  EXPECT_ERROR(net.set_gradients({{"head.weight", *net.head.weight}}), not_found, "unexpected");
  EXPECT_EQ(snapshot(net.gradients()), gradients);
  net.set_gradients({});
  EXPECT_TRUE(net.gradients().empty());
  net.set_gradients(load_all(runtime, path, {.dtype = DType::float64}).tensors);
  EXPECT_EQ(snapshot(net.gradients()), gradients);
}

TEST_F(Modules, MoveValuesGradientsAndBuffers) {
  add_mock_backend(runtime);
  const Net net(runtime);
  backward(net);
  net.head.weight->set_requires_grad(false);
  const auto state = snapshot(net.state());
  const auto gradients = snapshot(net.gradients());
  net.to("mock:0");
  for (const auto& [name, x] : net.state()) EXPECT_EQ(x.device(), Device("mock:0")) << name;
  EXPECT_EQ(snapshot(net.state()), state);
  EXPECT_EQ(snapshot(net.gradients()), gradients);
  EXPECT_FALSE(net.head.weight->requires_grad());
  EXPECT_ERROR(net.to(DType::int32), dtype, "floating");
}

TEST_F(Modules, StayWhereTheyAreIfTheDeviceIsTooSmall) {
  add_mock_backend(runtime, {.capacity = 1 << 16});
  const nn::Module net(runtime);
  const nn::Linear small(net.child("small"), 2, 2);
  const nn::Linear large(net.child("large"), 256, 256);
  EXPECT_ERROR(net.to("mock:0"), out_of_memory, "mock");
  EXPECT_EQ(small.weight->device(), Device("cpu"));
}

TEST_F(Modules, HaveAModeForEachPart) {
  const Net net(runtime);
  net.blocks[0].set_training(false);
  EXPECT_TRUE(net.training());
  // Two forward passes before one backward pass, as with a pair of inputs.
  sum(net(normal(runtime, {4, 3})) * net(normal(runtime, {4, 3}))).backward();
  EXPECT_EQ(net.blocks[0].norm.num_batches_tracked->item<int>(), 0);
  EXPECT_EQ(net.blocks[1].norm.num_batches_tracked->item<int>(), 2);
  const Tensor x = runtime.ones({100});
  EXPECT_EQ(values(net.blocks[0].drop(x)), values(x));
  EXPECT_EQ(max(net.blocks[1].drop(x)).item<double>(), 2);
}

TEST_F(Modules, TrainAnOutsidersOp) {
  add_plugin(runtime, "acme", [](Registry& registry) {
    registry.op("acme.prelu", "x, or slope * x below 0.")
        .input("x")
        .input("slope")
        .scalar([](float x, float slope) { return x < 0 ? slope * x : x; })
        .gradient("slope", [](Tensor grad, Tensor x) { return grad * minimum(x, 0); });
  });
  struct Prelu : nn::Module {
    using Module::Module;
    const nn::Parameter slope = parameter("weight", runtime().full({1}, 0.25));
    Tensor operator()(const Tensor& x) const { return call("acme.prelu", {x, *slope})[0]; }
  };
  const nn::Module net(runtime);
  const Prelu prelu(net.child("activation"));
  nn::Sgd sgd(net.parameters(), {.lr = 0.5});
  sum(prelu(runtime.asarray({-2.0F, 3.0F}))).backward();
  sgd.step();
  net.save(path);
  EXPECT_EQ(values(load_all(runtime, path).tensors.at("activation.weight")), Numbers{1.25});
}

TEST_F(Modules, StartAsPyTorchsLayersDo) {
  const auto expect_uniform = [](const nn::Parameter& x, const Shape& shape, double inputs) {
    EXPECT_EQ(x->shape(), shape);
    EXPECT_LE(max(abs(*x)).item<double>() * std::sqrt(inputs), 1.000001);
    EXPECT_NEAR(mean(square(*x)).item<double>() * inputs, 1.0 / 3, 0.05);
    EXPECT_NEAR(mean(*x).item<double>() * std::sqrt(inputs), 0, 0.1);
  };
  const nn::Linear fc(runtime, 9, 600);
  expect_uniform(fc.weight, {600, 9}, 9);
  expect_uniform(fc.bias, {600}, 9);
  expect_uniform(nn::Conv1d(runtime, 4, 100, 5).weight, {100, 4, 5}, 20);
  const nn::Conv2d conv(runtime, 8, 600, {3, 2}, {.groups = 2});
  expect_uniform(conv.weight, {600, 4, 3, 2}, 24);
  expect_uniform(conv.bias, {600}, 24);
  EXPECT_EQ(values(*nn::Linear(runtime, 0, 2).bias), (Numbers{0, 0}));

  const nn::Embedding words(runtime, 1000, 2, {.padding_idx = -1});
  EXPECT_NEAR(mean(square(*words.weight)).item<double>(), 1, 0.1);
  EXPECT_EQ(values((*words.weight)[999]), (Numbers{0, 0}));

  EXPECT_ERROR(nn::Conv2d(runtime, 3, 4, 3, {.groups = 2}), shape, "3 inputs", "2 equal groups");
  EXPECT_ERROR(nn::Conv1d(runtime, 1, 1, {3, 3}), shape, "Conv1d", "(3, 3)");
}

}  // namespace
}  // namespace tenon::test
