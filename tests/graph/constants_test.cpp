// Frozen tensors, and the state that kernels attach to them.
#include <gtest/gtest.h>

#include <atomic>
#include <tenon/plugin.hpp>
#include <tenon/tenon.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

/// Its op gives the sum of a vector, which it keeps in `count` floats if it can.
class Constants : public testing::Test {
 protected:
  explicit Constants(const Runtime& own = Runtime()) : runtime(own) {
    add_plugin(runtime, "acme", [this](Registry& registry) {
      registry.op("acme.total", "")
          .input("x")
          .attribute("count", 1)
          .shape([](const TensorSpec& x) { return TensorSpec{{}, x.dtype}; })
          .kernel("cpu",
                  [this](Context context, const Tensor& x, const Tensor& out, std::int64_t count) {
                    const auto* kept =
                        context.derived<float>(x, "acme.total", {count}, count, [&](float* total) {
                          ++fills;
                          *total = sum(x).item<float>();
                        });
                    copy(out, kept != nullptr ? *kept : -1);
                  });
    });
  }

  static float total(const Tensor& x, std::int64_t count = 1) {
    return call("acme.total", {x}, {{"count", count}})[0].item<float>();
  }

  Runtime runtime;
  std::atomic<int> fills = 0;
};

TEST_F(Constants, AreCopiesThatNothingChanges) {
  const Tensor x = runtime.asarray({1.0, 2.0});
  x.set_requires_grad(true);
  const Tensor frozen = freeze(x);
  x.detach() += 1;
  EXPECT_EQ(values(frozen), Numbers({1, 2}));
  EXPECT_FALSE(frozen.requires_grad());
  EXPECT_TRUE(flip(frozen).is_frozen());
  EXPECT_FALSE(clone(frozen).is_frozen());
  EXPECT_ERROR(frozen[0] += 1, invalid_argument, "read-only");
  EXPECT_EQ(freeze(frozen).raw()->data, frozen.raw()->data);
}

TEST_F(Constants, KeepDerivedStateForEachViewUntilTheyEnd) {
  Tensor x = freeze(runtime.arange(1000, DType::float32));
  const std::uint64_t before = runtime.memory_statistics().used_bytes;
  EXPECT_EQ(total(x, 1024), 499500);
  EXPECT_EQ(runtime.memory_statistics().used_bytes, before + 4096);
  EXPECT_EQ(total(x[Slice{}], 1024), 499500);
  EXPECT_EQ(compile([&](Tensor y) { return call("acme.total", {y}, {{"count", 1024}}); })(x)[0]
                .item<float>(),
            499500);
  EXPECT_EQ(fills, 1);
  EXPECT_EQ(total(x[Slice{1, 3}], 1024), 3);
  EXPECT_EQ(total(x, 7000), -1);
  EXPECT_EQ(total(clone(x)), -1);
  x = {};
  EXPECT_EQ(runtime.memory_statistics().used_bytes, 0U);
}

class ConstantsUnderALimit : public Constants {
 protected:
  ConstantsUnderALimit()
      : Constants(Runtime::from_json(R"({"plugins": {"cpu": {"memory_limit": "1MiB"}}})")) {}
};

TEST_F(ConstantsUnderALimit, GoWithoutStateThatWouldTakeThemPastHalfOfIt) {
  const Tensor x = freeze(runtime.ones({1 << 16}));
  EXPECT_EQ(total(x, 1 << 17), -1);
  EXPECT_EQ(total(x, 1 << 15), 1 << 16);
}

TEST_F(Constants, AreNoParametersOfAGraphAndCanBeLoadedAsSuch) {
  const Tensor scale = freeze(runtime.asarray({2.0, 3.0}));
  const Tensor shift = runtime.asarray({1.0, 1.0});
  const Tensor x = runtime.ones({2});
  const Graph graph = capture([&](Tensor y) { return (y * scale) + (shift * 2); }, {}, x);
  EXPECT_EQ(graph.parameters().size(), 1U);
  const std::string path =
      testing::TempDir() + "constants_" + std::to_string(getpid()) + ".safetensors";
  graph.save(path);
  for (const GraphLoadOptions& options : {GraphLoadOptions{.trainable = false}, {.map = true}}) {
    const Graph loaded = Graph::load(runtime, path, options);
    EXPECT_TRUE(loaded.parameters().empty());
    EXPECT_EQ(values(loaded.run({{"input0", x}})[0].tensor), Numbers({4, 5}));
  }
  EXPECT_TRUE(load_all(runtime, path, {.frozen = true}).tensors[0].tensor.is_frozen());
  std::ignore = std::remove(path.c_str());
}

TEST_F(Constants, StillGetGradientsIfAskedLater) {
  const Tensor w = freeze(runtime.asarray({2.0}));
  const auto scaled = compile([&](Tensor x) { return sum(x * w); });
  EXPECT_FALSE(scaled(runtime.ones({1})).requires_grad());
  w.set_requires_grad(true);
  EXPECT_EQ(values(grad(scaled(runtime.ones({1})), {w})[0]), Numbers{1});
}

}  // namespace
}  // namespace tenon::test
