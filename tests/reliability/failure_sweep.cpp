// Runs a scenario again and again, with a failure at each of its requests in turn.
#include "reliability/failure_sweep.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "reliability/failure_injection.hpp"

namespace tenon::test {
namespace {

/// How many points a sweep takes at most, in each of its two ways.
std::int64_t most_points() {
  const char* chosen = std::getenv("TENON_FAILURE_POINTS");  // NOLINT(concurrency-mt-unsafe)
  if (chosen != nullptr) return std::stoll(chosen);
#ifdef __SANITIZE_ADDRESS__
  return 8;
#else
  return 64;
#endif
}

/// The results' bytes, which hold no runtime.
using Values = std::vector<std::vector<std::byte>>;

Values read(const Results& results) {
  Values values;
  values.reserve(results.size());
  for (const Tensor& x : results) {
    auto& bytes = values.emplace_back(static_cast<std::size_t>(x.size()) * size_of(x.dtype()));
    check(tenon_tensor_read(x.raw(), x.raw()->dtype, bytes.data()));
  }
  return values;
}

/// A scenario in its world. Whatever they take must be back when they end.
class Stage {
 public:
  explicit Stage(const std::function<Scenario(World&)>& prepare) : scenario_(prepare(world_)) {}

  [[nodiscard]] bool lasts_one_point() const { return scenario_.needs_new_world; }
  std::uint64_t trim() { return world_.trim(); }

  /// Nothing, after the right error.
  [[nodiscard]] std::optional<Values> run(const Injection& injection) const {
    std::optional<Values> values;
    const bool is_memory = injection.resource == Resource::memory;
    try {
      const Results results = [&] {
        const Injector injector(injection);
        return scenario_.run();
      }();
      values = read(results);
    } catch (const Error& error) {
      EXPECT_TRUE(error.code() == ErrorCode::out_of_memory ||
                  (error.code() == ErrorCode::device && !is_memory))
          << "code " << static_cast<int>(error.code()) << ": " << error.what();
    } catch (const Refusal& refusal) {
      // The C++ headers' own vectors and strings are the host's.
      EXPECT_FALSE(refusal.is_below_abi) << "an exception crossed the C ABI";
    }
    EXPECT_TRUE(values || requests_seen() > injection.point) << "it failed without a cause";
    scenario_.after(values.has_value());
    return values;
  }

  [[nodiscard]] Values run_unharmed(Resource resource) const {
    return run({resource, INT64_MAX, false}).value_or(Values{});
  }

 private:
  World world_;
  Scenario scenario_;
};

/// Returns how many points it took, and how many there are.
std::pair<int, std::int64_t> sweep_one(const std::function<Scenario(World&)>& prepare,
                                       Resource resource, const Values& expected) {
  std::optional<Stage> stage(prepare);
  static_cast<void>(stage->run_unharmed(resource));
  const std::int64_t count = requests_seen();
  const std::uint64_t used_bytes = stage->trim();
  const std::int64_t stride = (std::max<std::int64_t>(count - 1, 0) / most_points()) + 1;

  int taken = 0;
  for (const bool lasts : {false, true}) {
    // Where points are left out, the two ways take different ones.
    for (std::int64_t point = lasts ? stride / 2 : 0; point < count; point += stride, ++taken) {
      if (stage->lasts_one_point()) stage.emplace(prepare);
      const std::optional<Values> values = stage->run({resource, point, lasts});
      EXPECT_TRUE(!values || *values == expected) << "it succeeded with other results";
      if (!testing::Test::HasFailure()) {
        stage->trim();
        EXPECT_TRUE(stage->run_unharmed(resource) == expected) << "the next run went wrong";
        EXPECT_EQ(stage->trim(), used_bytes);
      }
      if (testing::Test::HasFailure()) {
        std::cerr << "after a failure of request " << point << (lasts ? " and all later" : "")
                  << ", at:\n";
        print_first_refusal();
        return {taken, count};
      }
    }
  }
  return {taken, count};
}

}  // namespace

World::~World() {
  end();
  expect_ended();
}

const Runtime& World::runtime() {
  if (runtime_) return *runtime_;
  expect_ended();
  // A vendor's driver must not meet the failures.
  runtime_ = Runtime::from_json("{" + config + R"("fallback": "allow", "plugins": {
      "cpu": {"threads": 2}, "cuda": {"enabled": false}, "rocm": {"enabled": false}}})",
                                options);
  const auto fails = [] { return refuses(Resource::backend); };
  counts_ = {add_mock_backend(*runtime_, {.devices = 2, .converts = true, .fails = fails}),
             add_mock_backend(*runtime_, {.type = "plain", .fails = fails})};
  return *runtime_;
}

std::uint64_t World::trim() {
  if (!runtime_) return 0;
  std::uint64_t used_bytes = 0;
  for (const char* device : {"cpu", "mock:0", "mock:1", "plain"}) {
    runtime_->trim_memory(device);
    used_bytes += runtime_->memory_statistics(device).used_bytes;
  }
  return used_bytes;
}

void World::expect_ended() const {
  for (const auto& counts : counts_) {
    EXPECT_TRUE(counts->destroyed);
    EXPECT_EQ(counts->bytes_held, 0);
    EXPECT_EQ(counts->streams, 0);
    EXPECT_EQ(counts->events, 0);
    EXPECT_EQ(counts->stray_accesses, 0);
  }
}

void sweep(const std::function<Scenario(World&)>& prepare) {
  // This run also makes what the process keeps for ever.
  const Values expected = Stage(prepare).run_unharmed(Resource::memory);
  for (const Resource resource : {Resource::memory, Resource::backend}) {
    const Holdings before = Holdings::now();
    const auto [taken, count] = sweep_one(prepare, resource, expected);
    const Holdings after = Holdings::now();
    if (testing::Test::HasFailure()) return;
    EXPECT_TRUE(after == before) << before.text() << " became " << after.text();
    if (count == 0) continue;
    std::cout << taken << " failures in " << count
              << (resource == Resource::memory ? " allocations\n" : " backend calls\n");
  }
}

}  // namespace tenon::test
