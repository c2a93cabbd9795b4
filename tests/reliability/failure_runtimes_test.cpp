// Failures while a runtime starts, is extended, reports, uses devices and files, and ends.
#include <gtest/gtest.h>

#include <tenon/graph.hpp>
#include <tenon/plugin.hpp>
#include <tenon/profile.hpp>

#include "reliability/failure_sweep.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

std::string content_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator(file), {}};
}

/// A check that the only file of `folder` is its old self after a failure, and which restores it.
auto keeps_old_file(const ScratchFolder& folder, const std::string& name) {
  const std::string path = folder.write(name, "old");
  return [&folder, name, path](bool succeeded) {
    EXPECT_EQ(content_of(path) != "old", succeeded);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
    if (succeeded) std::filesystem::remove(path);
    if (succeeded) folder.write(name, "old");
  };
}

TEST(Failure, WhileARuntimeStarts) {
  const ScratchFolder folder;
  const std::string path = folder.write("config.json", R"({
      "version": 1, "plugin_dirs": ["plugins"], "devices": ["cpu"], "fallback": "error",
      "plugins": {"cpu": {"memory_limit": "1GiB", "vector_target": "auto"}},
      "dtypes": {"floating": "float64", "disabled": ["complex128", "uint16"]}})");
  folder.write("plugins/libbroken.so", "not a library");
  // The runtime must destroy its copy of the log, also if it fails to start.
  const auto state = std::make_shared<int>();
  const RuntimeOptions options{.plugins = {GOOD_PLUGIN}, .log = [state](const char*) {}};
  sweep([&](World&) {
    return Scenario{[&] {
                      const Runtime runtime = Runtime::from_file(path, options);
                      return Results{runtime.call("good.identity", {runtime.ones({3}) * 2})[0],
                                     runtime.full({}, tenon_thread_count(runtime.raw()))};
                    },
                    [&](bool) { EXPECT_EQ(state.use_count(), 2); }};
  });
}

TEST(Failure, WhileAPluginIsLoadedLeavesNoTrace) {
  sweep([](World& world) {
    const Runtime runtime = world.runtime();
    return Scenario{.run =
                        [=] {
                          runtime.load_plugin(GOOD_PLUGIN);
                          return runtime.call("good.identity", {runtime.ones({3})});
                        },
                    .needs_new_world = true};
  });
}

TEST(Failure, WhileAPluginIsAddedDestroysItsState) {
  sweep([](World& world) {
    const Runtime runtime = world.runtime();
    const auto state = std::make_shared<int>();
    const auto is_added = std::make_shared<bool>();
    const auto body = [=](Registry& registry) {
      registry.own<std::shared_ptr<int>>(state);
      registry.op("acme.scale", "Scales.")
          .input("x")
          .attribute("by", 2.0)
          .define([](const Tensor& x, double by) { return x * by; })
          .gradient([](const Tensor& grad, Unused, double by) { return grad * by; })
          .sample({.shapes = {{3}}});
    };
    const auto run = [=] {
      if (!*is_added) add_plugin(runtime, "acme", body);
      *is_added = true;
      return call("acme.scale", {runtime.ones({3})});
    };
    const auto after = [=, watch = std::weak_ptr(state)](bool) {
      // The other owner is the copy of `body` in `run`.
      EXPECT_EQ(watch.use_count(), *is_added ? 2 : 1);
    };
    return Scenario{run, after, true};
  });
}

TEST(Failure, WhileABackendIsAdded) {
  sweep([](World& world) {
    const Runtime runtime = world.runtime();
    const auto run = [=, counts = std::shared_ptr<const MockCounts>()]() mutable {
      if (!counts) counts = add_mock_backend(runtime, {.type = "third", .devices = 2});
      return Results{-counting(runtime, {3}, DType::float32, "third:1")};
    };
    return Scenario{.run = run, .needs_new_world = true};
  });
}

TEST(Failure, WhileAWaitingPluginStartsLetsItStartLater) {
  sweep([](World& world) {
    world.config = R"("plugin_dirs": [")" WAITING_PLUGIN_DIR R"("],)";
    const Runtime runtime = world.runtime();
    const auto run = [=] {
      const std::string info = runtime.info();
      return Results{bytes_of(runtime, info),
                     runtime.call("waiting.identity", {runtime.eye(2)})[0]};
    };
    return Scenario{.run = run, .needs_new_world = true};
  });
}

TEST(Failure, WhileOpsAreListed) {
  sweep([](World& world) {
    const Runtime runtime = world.runtime();
    return Scenario{[=] { return Results{bytes_of(runtime, runtime.ops())}; }};
  });
}

TEST(Failure, WhileARuntimeEnds) {
  const ScratchFolder folder;
  sweep([&](World& world) {
    world.config = R"("profile": ")" + (folder.path() / "trace.json").string() + R"(",)";
    world.options.log = [](const char*) {};
    const auto last = std::make_shared<Tensor>();
    const auto start = [&world, last](bool) {
      *last = -counting(world.runtime(), {8}, DType::float32, "mock");
      world.end();
    };
    start(true);
    return Scenario{[=] {
                      *last = {};
                      return Results{};
                    },
                    start};
  });
}

TEST(Failure, InAProfile) {
  const ScratchFolder folder;
  const std::string path = folder.path() / "trace.json";
  sweep([&](World& world) {
    const Tensor x = counting(world.runtime(), {4, 3});
    const auto run = [=] {
      const Profile profile(x.runtime());
      Results results{sum(exp(-x.to("mock")))};
      profile.stop();
      if (profile.table().empty() || profile.json().empty()) results.clear();
      profile.save_trace(path);
      return results;
    };
    return Scenario{run, keeps_old_file(folder, "trace.json")};
  });
}

TEST(Failure, InCopiesAcrossDevices) {
  sweep([](World& world) {
    const Runtime runtime = world.runtime();
    const Tensor x = counting(runtime, {3, 4});
    return Scenario{[=] {
      const Tensor half = astype(transposed(x).to("mock:1"), DType::float16);
      const Tensor plain = runtime.zeros({4, 6}, DType::float64, "plain");
      copy(slice(plain, 1, {.step = 2}), flip(half, 0));
      const Tensor fallen_back = exp(-half.to("mock:0"));
      return Results{plain, fallen_back, transposed(plain)[1].to("cpu"),
                     bytes_of(runtime, to_string(fallen_back))};
    }};
  });
}

TEST(Failure, InStreamsAndEvents) {
  sweep([](World& world) {
    const Runtime runtime = world.runtime();
    const auto run = [=] {
      const Tensor x = counting(runtime, {16}, DType::float32, "mock");
      const Stream side(runtime, "mock");
      const Stream other(runtime, "plain");
      Tensor y;
      {
        const StreamScope scope(side);
        y = -(-(-x));
      }
      // It frees a block that queued work still uses.
      runtime.trim_memory("mock");
      negative(y, {.out = x});
      const Event event = Stream::current(runtime, "mock").record();
      side.wait(event);
      other.wait(event);
      event.synchronize();
      side.synchronize();
      return Results{x, y, runtime.full({}, event.done())};
    };
    return Scenario{.run = run, .needs_new_world = true};
  });
}

TEST(Failure, RunsTheDeleterOfWrappedMemoryOnceItsWorkIsDone) {
  struct Loan {
    int wraps = 0;
    int deletions = 0;
    int kernels_pending = 0;
  };
  sweep([](World& world) {
    const Runtime runtime = world.runtime();
    const Tensor owner = counting(runtime, {16}, DType::float32, "mock");
    const auto loan = std::make_shared<Loan>();
    const auto deleter = [=, &mock = world.mock()] {
      ++loan->deletions;
      loan->kernels_pending = mock.kernels_pending;
    };
    const auto run = [=] {
      WrapOptions options{.device = "mock"};
      options.deleter = deleter;
      const Tensor lent = runtime.wrap(owner.data<const float>(), {16}, std::move(options));
      ++loan->wraps;
      return Results{-lent};
    };
    const auto after = [=](bool) {
      EXPECT_EQ(loan->deletions, loan->wraps);
      EXPECT_EQ(loan->kernels_pending, 0);
    };
    return Scenario{run, after};
  });
}

class FileFailure : public testing::TestWithParam<std::string> {
 protected:
  void save_to_file(const Runtime& runtime) const {
    const Tensor x = transposed(counting(runtime, {3, 4}, DType::float32, "mock"));
    if (file_name.ends_with("npy")) return save(file_path, x);
    SaveOptions options{.compress = file_name.ends_with("npz")};
    if (!options.compress) options.metadata.push_back({"a key that is not short", "its value"});
    save_all(file_path, {{"the first layer's weight", x}, {"bias", runtime.arange(5)}}, options);
  }

  ScratchFolder file_folder;
  std::string file_name = "tensors." + GetParam();
  std::string file_path = file_folder.path() / file_name;
};

TEST_P(FileFailure, InASaveKeepsTheOldFile) {
  sweep([&](World& world) {
    const Runtime runtime = world.runtime();
    return Scenario{[=, this] {
                      save_to_file(runtime);
                      return Results{};
                    },
                    keeps_old_file(file_folder, file_name)};
  });
}

TEST_P(FileFailure, InALoad) {
  sweep([&](World& world) {
    const Runtime runtime = world.runtime();
    save_to_file(runtime);
    return Scenario{[=, this] {
      Results results;
      for (const LoadOptions& options : {LoadOptions{.map = true}, {DType::float64, "mock"}}) {
        for (const auto& [name, x] : load_all(runtime, file_path, options).tensors)
          results.push_back(x);
      }
      return results;
    }};
  });
}

INSTANTIATE_TEST_SUITE_P(, FileFailure, testing::Values("npy", "npz", "safetensors"),
                         [](const auto& each) { return each.param; });

Graph capture_layer(const Tensor& x) {
  const Tensor w = counting(x.runtime(), {3, 2});
  w.set_requires_grad(true);
  const auto layer = [&](const Tensor& input) { return sum(softmax(matmul(input, w) * 0.1), 0); };
  return capture(layer, {}, x);
}

TEST(Failure, WhileAGraphIsSavedKeepsTheOldFile) {
  const ScratchFolder folder;
  const std::string path = folder.path() / "graph";
  sweep([&](World& world) {
    const Tensor x = counting(world.runtime(), {4, 3});
    return Scenario{[=] {
                      capture_layer(x).save(path);
                      return Results{};
                    },
                    keeps_old_file(folder, "graph")};
  });
}

TEST(Failure, WhileAGraphIsLoadedShownAndRun) {
  const ScratchFolder folder;
  const std::string path = folder.path() / "graph";
  // Under these other defaults, the loader must find out how to keep the dtype of `exp`.
  const Runtime saver = Runtime::from_json(R"({"dtypes": {"floating": "float64"}})");
  const Tensor w = counting(saver, {3, 2}, DType::float64);
  capture([&](const Tensor& x) { return sum(matmul(exp(x), w) * 0.1, 0); }, {},
          counting(saver, {4, 3}, DType::int32))
      .save(path);
  sweep([&](World& world) {
    const Tensor x = counting(world.runtime(), {4, 3}, DType::int32);
    return Scenario{[=] {
      const Graph graph = Graph::load(x.runtime(), path);
      const std::string shown = to_string(graph, {.optimized = true, .dot = true});
      return Results{graph.run({{"input0", x}}).at("output0"),
                     bytes_of(x.runtime(), to_string(graph) + shown)};
    }};
  });
}

}  // namespace
}  // namespace tenon::test
