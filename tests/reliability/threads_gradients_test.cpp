// Many threads share leaves, recorded ops, compiled functions and graphs.
#include <gtest/gtest.h>

#include <tenon/plugin.hpp>

#include "reliability/threads.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

Tensor cube(const Tensor& x) { return x * x * x; }

/// The same, eager and fused.
std::array<std::function<Tensor(const Tensor&)>, 2> cubes() { return {cube, compile(cube)}; }

TEST(Threads, AddUpGradientsInOneLeaf) {
  const Runtime runtime = wide_runtime();
  for (const auto& [size, rounds] : {std::pair(1, 100), std::pair(1 << 14, 3)}) {
    const Tensor w = variable(runtime, Numbers(size, 3));
    on_threads([&, passes = rounds](int) {
      for (int pass = 1; pass <= passes; ++pass) {
        sum(w * w).backward();
        EXPECT_GE(min(w.grad()).item<int>(), 6 * pass);
      }
    });
    EXPECT_EQ(values(w.grad()), Numbers(size, 6 * rounds * host_threads));
  }
}

TEST(Threads, PassThroughRecordedOpsThatAreRetained) {
  const Tensor w = variable(wide_runtime(), {2});
  for (const auto& function : cubes()) {
    const Tensor y = function(w);
    w.set_grad({});
    on_threads([&](int) {
      for (int round = 0; round < 10; ++round) {
        y.backward({.retain_graph = true});
        const Tensor slope = grad(y * round, {w}, {.create_graph = true})[0];
        EXPECT_EQ(slope.item<int>(), 12 * round);
        EXPECT_EQ(grad(slope, {w}, {.retain_graph = true})[0].item<int>(), 12 * round);
      }
    });
    EXPECT_EQ(w.grad().item<int>(), 12 * 10 * host_threads);
  }
}

TEST(Threads, GetTheGradientOrAnErrorFromRecordedOpsThatAnotherFrees) {
  const Runtime runtime = wide_runtime();
  const Tensor w = variable(runtime, Numbers(256, 2));
  for (const auto& function : cubes()) {
    const std::uint64_t used = runtime.memory_statistics().used_bytes;
    for (int round = 0; round < 20; ++round) {
      const Tensor y = function(w + 1);
      on_threads([&](int) {
        try {
          EXPECT_EQ(values(grad(sum(y), {w})[0]), Numbers(256, 27));
        } catch (const Error& error) {
          EXPECT_NE(std::string(error.what()).find("retain_graph"), std::string::npos);
        }
      });
      // All that was saved is free. A compiled function keeps a few numbers.
      EXPECT_LT(runtime.memory_statistics().used_bytes, used + (2 * 256 * sizeof(double)));
    }
  }
}

TEST(Threads, CallOneCompiledFunctionWhileItsGraphsComeAndGo) {
  const Runtime runtime = wide_runtime();
  const Tensor w = variable(runtime, {2});
  const auto fast = compile([&](Tensor x) { return sum((x * w) + 1); }, {.cache_size = 2});
  on_threads([&](int thread) {
    for (int round = 0; round < 15; ++round) {
      // Each plugin makes the plans stale.
      if (thread == 0) add_plugin(runtime, "p" + std::to_string(round), [](Registry&) {});
      const int size = 1 + (round % 3);
      const Tensor y = fast(runtime.ones({size}));
      EXPECT_EQ(y.item<int>(), 3 * size);
      EXPECT_EQ(grad(y, {w})[0].item<int>(), size);
    }
  });
}

TEST(Threads, RunPrintAndSaveOneGraph) {
  const Runtime runtime = wide_runtime();
  const Tensor w = variable(runtime, {1, 2, 3});
  const Tensor ones = runtime.ones({3}, DType::float64);
  const Graph graph = capture([&](Tensor x) { return vecdot(relu(x * 2), w); },
                              {.inputs = {"x"}, .outputs = {"y"}}, ones);
  const ScratchFolder folder;
  const std::string path = folder.path() / "graph.safetensors";
  on_threads([&](int) {
    for (int round = 0; round < 5; ++round) {
      graph.run({{"x", ones * round}}).at("y").backward();
      EXPECT_NE(to_string(graph, {.optimized = true}), "");
      graph.save(path);
      EXPECT_EQ(Graph::load(runtime, path).run({{"x", ones}}).at("y").item<int>(), 12);
    }
  });
  EXPECT_EQ(values(w.grad()), Numbers(3, 20 * host_threads));
}

}  // namespace
}  // namespace tenon::test
