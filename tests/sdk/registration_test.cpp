// A plugin that goes wrong leaves the runtime as it was, and its state ends with the runtime.
#include <gtest/gtest.h>

#include <tenon/plugin.hpp>

#include "support/errors.hpp"
#include "support/mock_backend.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

Tensor same(Tensor x) { return x; }

TEST(Registration, ReportsAFunctionThatDoesNotFitItsOpByName) {
  using Build = void (*)(OpBuilder&);
  const std::pair<Build, const char*> cases[] = {
      {[](OpBuilder& op) { op.input("y").define(same); },
       R"(definition has no parameter for the input "y")"},
      {[](OpBuilder& op) { op.attribute("beta", 1.0).define(same); },
       R"(no parameter for the attribute "beta")"},
      {[](OpBuilder& op) { op.define([](Tensor x, Tensor) { return x; }); },
       "more tensors than the 1 declared"},
      {[](OpBuilder& op) { op.define([](Tensor x, int) { return x; }); },
       "more attributes than the 0 declared"},
      {[](OpBuilder& op) { op.attribute("beta", 1.0).gradient([](Tensor x, int) { return x; }); },
       R"(gradient rule takes an integer where a real number is declared for the attribute "beta")"},
      {[](OpBuilder& op) {
         op.attribute<std::optional<int>>("n").define([](Tensor x, int) { return x; });
       },
       R"(needs a std::optional for the attribute "n")"},
      {[](OpBuilder& op) { op.kernel("cpu", [](const std::vector<Tensor>&) {}); },
       R"(a list for the single input "x")"},
      {[](OpBuilder& op) { op.input("y").scalar([](float x) { return x; }); },
       "2 parameters of type float32"},
      {[](OpBuilder& op) { op.predicate().scalar([](double x) { return x > 0 ? 1 : 0; }); },
       "must return bool for float64"},
      {[](OpBuilder& op) { op.gradient("z", same); }, R"(a gradient rule for "z")"},
      {[](OpBuilder& op) { op.gradient(same).gradient("x", same); }, "two gradient rules"},
      {[](OpBuilder& op) { op.attribute("x", 1); }, R"(two parameters named "x")"},
      {[](OpBuilder& op) { op.sample({}); }, "a sample has 0 inputs"},
  };
  const Runtime runtime;
  for (const auto& [build, message] : cases) {
    const auto body = [function = build](Registry& registry) {
      function(registry.op("acme.op", "").input("x"));
    };
    EXPECT_ERROR(add_plugin(runtime, "acme", body), plugin, "acme.op: ", message);
  }
}

TEST(Registration, TakesEffectAllTogetherOrNotAtAll) {
  using Finish = void (*)(Registry&);
  const std::pair<Finish, const char*> cases[] = {
      {[](Registry&) { throw std::runtime_error("no licence"); }, "no licence"},
      {[](Registry&) { throw 42; }, "not a std::exception"},  // NOLINT
      {[](Registry& registry) { registry.op("acme.first", ""); }, "registered already"},
      {[](Registry& registry) { registry.op("softplus", ""); }, R"(as in "acme.softplus")"},
      {[](Registry& registry) { tenon_error_free(tenon_register_kernel(registry.raw(), nullptr)); },
       "kernel is null"},
  };
  const Runtime runtime;
  const std::string before = runtime.ops();
  for (const auto& [finish, message] : cases) {
    const auto state = std::make_shared<int>();
    const auto body = [&, function = finish](Registry& registry) {
      registry.own<std::shared_ptr<int>>(state);
      registry.op("acme.first", "").input("x").define(same);
      registry.kernel("add", "cpu", [](Tensor, Tensor, Tensor) {});
      function(registry);
    };
    EXPECT_ERROR(add_plugin(runtime, "acme", body), plugin, "acme: rejected", message);
    EXPECT_EQ(runtime.ops(), before);
    EXPECT_EQ(state.use_count(), 1);
  }
  EXPECT_EQ((runtime.ones({}) + 1).item<int>(), 2);
}

TEST(Registration, RefusesASecondBackendForAType) {
  const Runtime runtime;
  bool destroyed = false;
  const auto body = [&](Registry& registry) {
    auto backend = detail::sized<TenonBackend>();
    backend.device_type = "cpu";
    backend.device_count = 1;
    backend.state = &destroyed;
    backend.destroy = [](void* flag) { *static_cast<bool*>(flag) = true; };
    backend.allocate = [](void*, std::int32_t, std::size_t, void**) -> TenonError* {
      return nullptr;
    };
    backend.deallocate = [](void*, std::int32_t, void*, std::size_t) {};
    check(tenon_register_backend(registry.raw(), &backend));
  };
  EXPECT_ERROR(add_plugin(runtime, "other", body), plugin, "a backend for cpu already");
  EXPECT_TRUE(destroyed);
}

TEST(PluginState, MayKeepTensorsWithoutKeepingTheRuntimeAlive) {
  std::shared_ptr<const MockCounts> counts;
  Tensor result;
  {
    const Runtime runtime;
    add_plugin(runtime, "acme", [](Registry& registry) {
      auto& cache = registry.own<Tensor>();
      registry.op("acme.table", "").define([&cache](const Context& context) {
        if (!cache.defined()) cache = keep_in_plugin(context.runtime().ones({2}, {}, "mock"));
        return cache;
      });
    });
    counts = add_mock_backend(runtime);
    result = runtime.call("acme.table")[0];
  }
  EXPECT_EQ(values(result), (Numbers{1, 1}));
  result = {};
  EXPECT_TRUE(counts->destroyed);
  EXPECT_EQ(counts->bytes_held, 0);
}

TEST(PluginState, OutlivesTheBackendWhoseStateItIs) {
  const auto state = std::make_shared<long>();
  {
    const Runtime runtime;
    add_plugin(runtime, "acme", [&](Registry& registry) {
      auto backend = detail::sized<TenonBackend>();
      backend.device_type = "acme";
      backend.device_count = 1;
      backend.state = &registry.own<std::shared_ptr<long>>(state);
      backend.allocate = [](void* own, std::int32_t, std::size_t, void** result) -> TenonError* {
        *result = own;
        return nullptr;
      };
      backend.deallocate = [](void* own, std::int32_t, void*, std::size_t) {
        const auto& shared = *static_cast<std::shared_ptr<long>*>(own);
        *shared = shared.use_count();
      };
      check(tenon_register_backend(registry.raw(), &backend));
    });
    std::ignore = runtime.empty({1}, {}, "acme");
  }
  EXPECT_EQ(*state, 2);
  EXPECT_EQ(state.use_count(), 1);
}

TEST(PluginOptions, ComeFromTheConfig) {
  const Runtime runtime =
      Runtime::from_json(R"({"plugins": {"acme": {"gain": 2, "mode": "slow"}}})");
  add_plugin(runtime, "acme", [](const Registry& registry) {
    EXPECT_EQ(registry.option<double>("gain"), 2.0);
    EXPECT_EQ(registry.option<std::string>("mode", {.choices = {"fast", "slow"}}), "slow");
    EXPECT_EQ(registry.option<bool>("verbose"), std::nullopt);
  });
}

}  // namespace
}  // namespace tenon::test
