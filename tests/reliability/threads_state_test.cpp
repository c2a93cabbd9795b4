// Many threads use what a runtime keeps: its plugins, streams, memory, random numbers and profiles.
#include <gtest/gtest.h>

#include <atomic>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <tenon/plugin.hpp>

#include "graph/toy_format.hpp"
#include "reliability/threads.hpp"
#include "support/errors.hpp"
#include "support/mock_backend.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using Json = nlohmann::json;

/// How many entries of one of a report's lists have a name.
std::ptrdiff_t count_named(const Json& list, const std::string& name) {
  return std::ranges::count_if(list, [&](const Json& entry) { return entry["name"] == name; });
}

int calls_of(const Profile& profile, const std::string& op) {
  const Json table = Json::parse(profile.json());
  for (const Json& row : table["rows"]) {
    if (row["name"] == op) return row["calls"];
  }
  return 0;
}

TEST(Threads, LoadAndAddPluginsWhileOthersComputeAndReadReports) {
  const Runtime runtime = wide_runtime();
  std::atomic<int> winners = 0;
  on_threads([&](int thread) {
    if (thread == 0) std::ignore = runtime.ops();
    for (int round = 0; round < 10; ++round) {
      const std::string name = "p" + std::to_string(thread) + "_" + std::to_string(round);
      add_plugin(runtime, name, [&](Registry& registry) {
        registry.op(name + ".twice", "").input("x").define([](Tensor x) { return x + x; });
        registry.kernel("positive", "cpu", [](Tensor x, Tensor y) { copy(y, x); });
      });
      runtime.load_plugin(OP_PLUGIN);
      const Tensor x = call("good.identity", {positive(runtime.ones({round}))})[0];
      EXPECT_EQ(sum(call(name + ".twice", {x})[0]).item<int>(), 2 * round);
      EXPECT_EQ(count_named(Json::parse(runtime.info())["plugins"], "good"), 1);
      const auto contend = [&] {
        add_plugin(runtime, "shared" + std::to_string(round), [](Registry&) {});
      };
      if (!fails(contend, ErrorCode::plugin, {"duplicate"})) ++winners;
    }
  });
  EXPECT_EQ(winners, 10);
}

TEST(Threads, AllGetADeviceWhosePluginHasWaited) {
  for (int round = 0; round < 5; ++round) {
    const Runtime runtime = wide_runtime(R"("plugin_dirs": [")" DEVICE_PLUGINS R"("],)");
    on_threads([&](int thread) {
      if (thread == round) std::ignore = runtime.info();
      EXPECT_EQ(values(-counting(runtime, {3}).to("mock")), (Numbers{0, -1, -2}));
    });
    const Json info = Json::parse(runtime.info());
    EXPECT_EQ(count_named(info["plugins"], "mock"), 1);
    EXPECT_EQ(count_named(info["devices"], "mock:0"), 1);
  }
}

TEST(Threads, HandTensorsFromStreamToStream) {
  std::shared_ptr<const MockCounts> counts;
  {
    const Runtime runtime = wide_runtime();
    counts = add_mock_backend(runtime, {.converts = true});
    const Stream common(runtime, "mock");
    const Tensor source = counting(runtime, {3}).to("mock");
    std::mutex mutex;
    Tensor passed = -source;
    on_threads([&](int thread) {
      for (int round = 0; round < 50; ++round) {
        const std::array streams{common, Stream(runtime, "mock"), Stream::current(runtime, "mock")};
        const Stream& stream = streams[(thread + round) % streams.size()];
        const StreamScope scope(stream);
        // Its work is still queued when another thread takes it.
        Tensor x = -clone(source);
        stream.wait(common.record());
        {
          const std::scoped_lock lock(mutex);
          std::swap(x, passed);
        }
        EXPECT_EQ(values(-x), (Numbers{0, 1, 2}));
        if (round % 10 == thread) runtime.trim_memory("mock");
      }
    });
  }
  EXPECT_TRUE(counts->destroyed);
  EXPECT_EQ(counts->bytes_held, 0U);
  EXPECT_EQ(counts->streams, 0);
  EXPECT_EQ(counts->events, 0);
}

TEST(Threads, AreWarnedOnceOfAFallback) {
  std::atomic<int> warnings = 0;
  const Runtime runtime = wide_runtime("", {.log = [&](const char*) { ++warnings; }});
  add_mock_backend(runtime);
  const Tensor x = counting(runtime, {3}).to("mock");
  on_threads([&](int) { EXPECT_EQ(values(x + x), (Numbers{0, 2, 4})); });
  EXPECT_EQ(warnings, 1);
}

TEST(Threads, KeepTheAllocatorsBooksWhileItEvictsAndIsTrimmed) {
  const Runtime runtime = wide_runtime();
  on_threads([&](int thread) {
    for (int round = 1; round <= 100; ++round) {
      const Tensor x = runtime.empty({round, 2000});
      copy(select(x, 1, 0), thread);
      if (round % 25 == thread) runtime.trim_memory();
      EXPECT_GE(runtime.memory_statistics().used_bytes, x.size() * sizeof(float));
      EXPECT_EQ(sum(select(x, 1, 0)).item<int>(), round * thread);
    }
  });
  EXPECT_EQ(runtime.memory_statistics().used_bytes, 0U);
  EXPECT_LE(runtime.memory_statistics().cached_bytes, 1U << 20);
}

TEST(Threads, WriteDifferentElementsOfOneTensor) {
  const Runtime runtime = wide_runtime();
  const Tensor table = runtime.zeros({100, host_threads});
  on_threads([&](int thread) {
    const Tensor column = select(table, 1, thread);
    for (int round = 0; round < 10; ++round) add(column, thread, {.out = column});
  });
  EXPECT_EQ(values(sum(table, 0)), values(runtime.arange(host_threads) * 1000));
}

TEST(Threads, TakeTurnsInTheRandomSequence) {
  constexpr int draws = 50;
  const Runtime runtime = wide_runtime();
  std::array<std::set<Numbers>, host_threads> drawn;
  on_threads([&](int thread) {
    for (int i = 0; i < draws; ++i) drawn[thread].insert(values(uniform(runtime, {4})));
  });
  std::set<Numbers> all;
  for (std::set<Numbers>& own : drawn) all.merge(own);

  set_random_state(runtime, {});
  std::set<Numbers> in_order;
  for (int i = 0; i < draws * host_threads; ++i) in_order.insert(values(uniform(runtime, {4})));
  EXPECT_EQ(all, in_order);
}

TEST(Threads, AreAllProfiledWhileProfilesStartStopAndAreRead) {
  const Runtime runtime = wide_runtime();
  const Tensor x = runtime.ones({1});
  const ScratchFolder folder;
  const Profile whole(runtime, {.trace_limit = 100});
  on_threads([&](int) {
    for (int round = 1; round <= 20; ++round) {
      const Profile brief(runtime);
      for (int i = 0; i < 10; ++i) std::ignore = x + x;
      EXPECT_GE(calls_of(brief, "add"), 10);
      EXPECT_GE(calls_of(whole, "add"), 10 * round);
      if (round == 2) whole.save_trace(folder.path() / "trace.json");
    }
  });
  EXPECT_EQ(calls_of(whole, "add"), host_threads * 20 * 10);
}

TEST(Threads, ReadAndMapOneFile) {
  const Runtime runtime = wide_runtime();
  const ScratchFolder folder;
  const std::string path = folder.path() / "x.safetensors";
  save(path, counting(runtime, {100}));
  const FileReader reader(path);
  on_threads([&](int) {
    for (int round = 0; round < 20; ++round) {
      EXPECT_EQ(sum(reader.read(runtime, "x", {.map = round % 2 == 0})).item<int>(), 4950);
    }
  });
}

TEST(Threads, StartRuntimesAndEndEachOthers) {
  std::mutex mutex;
  Tensor passed = wide_runtime().ones({1 << 15});
  on_threads([&](int) {
    for (int round = 0; round < 3; ++round) {
      Tensor x = -wide_runtime().full({1 << 15}, -1.0);
      {
        const std::scoped_lock lock(mutex);
        std::swap(x, passed);
      }
      EXPECT_EQ(sum(x).item<int>(), 1 << 15);
    }
  });
}

TEST(Threads, ShareAModelWhoseSizesDependOnData) {
  const Runtime runtime = wide_runtime();
  const ToyFormat format(runtime);
  const Graph model = ToyFormat::load(runtime, "toywpn");
  on_threads([&](int index) {
    for (int turn = 0; turn < 50; ++turn) {
      const int positives = 1 + ((index + turn) % 5);
      const Tensor y = model.run({{"x", runtime.arange(-3.0, positives + 1)}}).at("y");
      EXPECT_EQ(max(y).item<int>(), 5 * positives);
    }
  });
}

}  // namespace
}  // namespace tenon::test
