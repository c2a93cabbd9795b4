// Named graphs through the C++ API: names, training, devices, and graphs that are very long.
#include <pthread.h>

#include <random>
#include <tenon/graph.hpp>
#include <tenon/plugin.hpp>

#include "files/fixture.hpp"
#include "support/mock_backend.hpp"

namespace tenon::test {
namespace {

class GraphTest : public FileTest {
 protected:
  /// y = x @ w + b, where only w asks for a gradient.
  [[nodiscard]] Graph layer() const {
    const auto function = [&](const Tensor& input) { return matmul(input, w) + b; };
    w.set_requires_grad(true);
    return capture(function, {.inputs = {"x"}, .outputs = {"y"}, .parameters = {{"w", w}}}, x);
  }

  [[nodiscard]] Graph reloaded(const Graph& graph) const {
    graph.save(path("graph"));
    return Graph::load(runtime, path("graph"));
  }

  Tensor x = counting({2, 3}, DType::float32);
  Tensor w = runtime.ones({3, 1});
  Tensor b = runtime.full({1}, 0.5);
};

template <class List>
Names names_of(const List& list) {
  Names names(list.size());
  std::ranges::transform(list, names.begin(), [](const auto& member) { return member.name; });
  return names;
}

TEST_F(GraphTest, ALoadedGraphHasTheNamesFormsAndResultsOfTheSavedOne) {
  const Graph graph = reloaded(layer());
  EXPECT_EQ(listing(), Names{"graph"});
  const GraphPort input = graph.inputs().at(0);
  EXPECT_EQ(input.name, "x");
  EXPECT_EQ(input.dtype, DType::float32);
  EXPECT_EQ(input.shape, Shape(2, 3));
  EXPECT_EQ(input.device, Cpu{});
  EXPECT_EQ(graph.outputs().at(0).shape, Shape(2, 1));
  EXPECT_EQ(names_of(graph.parameters()), (Names{"w", "parameter1"}));
  EXPECT_TRUE(graph.parameters().at("w").requires_grad());
  EXPECT_FALSE(graph.parameters().at("parameter1").requires_grad());
  EXPECT_EQ(values(graph.run({{"x", x}}).at("y")), (Numbers{3.5, 12.5}));
  EXPECT_ERROR(graph.parameters().at("v"), not_found, "\"v\"");
}

TEST_F(GraphTest, TheUsersMetadataIsSavedAgain) {
  layer().save(path("graph"));
  auto [tensors, metadata] = load_all(runtime, path("graph"));
  metadata.push_back({"author", "me"});
  save_all(path("model.safetensors"), tensors, {metadata});
  Graph::load(runtime, folder).save(path("again"));
  EXPECT_EQ(bytes_of(path("again")), bytes_of(path("model.safetensors")));
}

TEST_F(GraphTest, DefaultNamesAvoidTheGivenOnes) {
  const auto function = [](const Tensor& first, const std::vector<Tensor>& rest) {
    return std::pair(first + rest[0], first * rest[1]);
  };
  const Graph graph =
      capture(function, {.inputs = {"", "input0"}, .outputs = {"sum"}}, x, std::vector{x, x});
  EXPECT_EQ(names_of(graph.inputs()), (Names{"input0_", "input0", "input2"}));
  EXPECT_EQ(names_of(graph.outputs()), (Names{"sum", "output1"}));
}

TEST_F(GraphTest, WrongNamesAreRefused) {
  const auto with = [&](const CaptureOptions& options) {
    return capture([&](const Tensor& input) { return input + b; }, options, x);
  };
  EXPECT_ERROR(with({.inputs = {"a", "b"}}), invalid_argument, "2 names for inputs", "has 1");
  EXPECT_ERROR(with({.inputs = {"b"}, .parameters = {{"b", b}}}), invalid_argument, "name \"b\"");
  EXPECT_ERROR(with({.parameters = {{"b", b}, {"c", b}}}), invalid_argument, "are one tensor");
  EXPECT_ERROR(with({.parameters = {{"b", {}}}}), invalid_argument, "\"b\" is not defined");
  EXPECT_ERROR(with({.outputs = {"a\nb"}}), invalid_argument, "control character");
  EXPECT_ERROR(with({.outputs = {"\xff"}}), invalid_argument, "UTF-8");
  EXPECT_ERROR(capture([](const Tensor&) { return std::vector<Tensor>(); }, {}, x),
               invalid_argument, "needs an output");
}

TEST_F(GraphTest, ErrorsNameTheInput) {
  add_mock_backend(runtime);
  const Graph graph =
      capture([](const Tensor& input) { return -input; }, {.inputs = {"pixels"}}, x);
  const auto run = [&](const Tensor& input) { return graph.run({{"pixels", input}}); };
  EXPECT_ERROR(graph.run({{"pixles", x}}), not_found, "\"pixles\"", "did you mean \"pixels\"");
  EXPECT_ERROR(graph.run({}), invalid_argument, "\"pixels\" is missing", "(2, 3)");
  EXPECT_ERROR(graph.run({{"pixels", x}, {"pixels", x}}), invalid_argument, "twice");
  EXPECT_ERROR(run({}), invalid_argument, "\"pixels\"", "not defined");
  EXPECT_ERROR(run(transposed(x)), shape, "\"pixels\"", "(2, 3)", "(3, 2)");
  EXPECT_ERROR(run(counting({2, 3})), dtype, "\"pixels\"", "float32", "int32");
  EXPECT_ERROR(run(x.to("mock")), invalid_argument, "\"pixels\"", "cpu", "mock:0");
  EXPECT_ERROR(run(Runtime().ones({2, 3})), invalid_argument, "\"pixels\"", "runtime");
}

TEST_F(GraphTest, ACapturedGraphReadsAndSavesItsParametersPresentValues) {
  const Graph graph = layer();
  copy(b, 2);
  EXPECT_EQ(values(graph.run({{"x", x}}).at("y")), (Numbers{5, 14}));
  EXPECT_EQ(values(reloaded(graph).run({{"x", x}}).at("y")), (Numbers{5, 14}));
}

TEST_F(GraphTest, ALoadedGraphTrainsThoughItWasCapturedWithoutRecording) {
  const Graph graph = [&] {
    const NoGradScope off;
    return reloaded(layer());
  }();
  const Tensor target = reshape(runtime.asarray({1.0F, -2.0F}), {2, 1});
  const auto loss = [&](const Graph& model) {
    return sum(square(model.run({{"x", x}}).at("y") - target));
  };
  const Tensor weight = graph.parameters().at("w");
  loss(graph).backward();
  EXPECT_EQ(values(weight.grad()), (Numbers{87, 121, 155}));
  for (int step = 0; step < 400; ++step) {
    weight.set_grad({});
    loss(graph).backward();
    const NoGradScope update;
    weight -= 0.015 * weight.grad();
  }
  EXPECT_LT(loss(reloaded(graph)).item<float>(), 1e-6);
  EXPECT_EQ(values(w), (Numbers{1, 1, 1}));
}

TEST_F(GraphTest, WhatWasComputedWithoutRecordingStaysDetached) {
  const auto function = [](const Tensor& input) {
    const Tensor factor = [&] {
      const NoGradScope off;
      return input * 2;
    }();
    return input * factor;
  };
  const Tensor leaf = variable(runtime, {3});
  const Graph graph = reloaded(capture(function, {}, leaf.detach()));
  EXPECT_EQ(values(grad(sum(graph.run({{"input0", leaf}})[0].tensor), {leaf})[0]), Numbers{6});
}

TEST_F(GraphTest, EverythingGoesToTheChosenDevice) {
  const auto function = [&](const Tensor& input) {
    const Tensor number = runtime.empty({});
    *number.data<float>() = 2;
    return std::array{(input * number) + runtime.arange(3, DType::float32, Cpu{}),
                      (number * 3) + b.to(Cpu{}), stack({number, sum(input)}), number,
                      runtime.asarray({1.0F, 2.0F})};
  };
  capture(function, {}, x).save(path("graph"));
  const Runtime other = Runtime::from_json(R"({"fallback": "allow"})");
  add_mock_backend(other);
  const Graph graph = Graph::load(other, path("graph"), {.device = "mock"});
  EXPECT_EQ(graph.parameters()[0].tensor.device(), "mock");
  const auto results = graph.run({{"input0", test::counting(other, {2, 3}, x.dtype(), "mock")}});
  for (std::size_t i = 0; const Tensor& expected : function(x)) {
    EXPECT_EQ(results[i].tensor.device(), "mock");
    EXPECT_EQ(values(results[i++].tensor), values(expected));
  }
  graph.save(path("again"));
  EXPECT_EQ(values(Graph::load(runtime, path("again")).run({{"input0", x}})[1].tensor),
            Numbers{6.5});
}

TEST_F(GraphTest, AnOutsidersOpKeepsItsAttributesAndGoesToTheDevice) {
  add_mock_backend(runtime);
  add_plugin(runtime, "acme", [](Registry& registry) {
    registry.op("acme.total", "")
        .attribute<std::vector<double>>("terms")
        .attribute("label", "")
        .define(
            [](const Context& context, const std::vector<double>& terms, std::string_view label) {
              const double total = std::accumulate(terms.begin(), terms.end(), 0.0);
              return context.runtime().full({std::ssize(label)}, total, DType::float64);
            });
  });
  const auto function = [&] {
    return runtime.call("acme.total", {}, {{"terms", Numbers{0.25, 2}}, {"label", "inf"}});
  };
  capture(function, {}).save(path("graph"));
  EXPECT_NE(FileReader(path("graph"))
                .metadata()[1]
                .value.find(R"("attributes":{"terms":[0.25,2.0],"label":"inf"})"),
            std::string::npos);
  const Tensor result = Graph::load(runtime, path("graph"), {.device = "mock"}).run({})[0].tensor;
  EXPECT_EQ(result.device(), "mock");
  EXPECT_EQ(values(result), (Numbers{2.25, 2.25, 2.25}));
}

TEST_F(GraphTest, AGraphRunsInsideAnotherCapture) {
  const Graph inner = reloaded(layer());
  const NamedTensors parameters = inner.parameters();
  const Graph outer =
      reloaded(capture([&](const Tensor& input) { return inner.run({{"x", input * 2}}).at("y"); },
                       {.parameters = {parameters.begin(), parameters.end()}}, x));
  EXPECT_EQ(values(outer.run({{"input0", x}})[0].tensor), (Numbers{6.5, 24.5}));
  const auto saves = [&](const Tensor& input) {
    inner.save(path("inner"));
    return input;
  };
  EXPECT_ERROR(capture(saves, {}, x), capture, "save a graph");
}

TEST_F(GraphTest, TheTextShowsNamesNumbersAndWhatIsFused) {
  const auto function = [&](const Tensor& input) { return tanh((sum(input, 1) * 0.1) + b); };
  const Graph graph = capture(function, {.inputs = {"my x"}, .parameters = {{"b", b}}}, x);
  EXPECT_EQ(to_string(graph), R"(input "my x": float32 (2, 3)
output output0 = %3: float32 (2,)
parameter b: float32 (1,)
%0 = sum("my x", axis=[1]): float32 (2,)
%1 = multiply(%0, 0.1): float32 (2,)
%2 = add(%1, b): float32 (2,)
%3 = tanh(%2): float32 (2,)
)");
  const std::string optimized = to_string(graph, {.optimized = true});
  EXPECT_NE(optimized.find(R"(fused {
  %1 = multiply(%0, 0.1): float32 (2,)
  %2 = add(%1, b): float32 (2,)
  %3 = tanh(%2): float32 (2,)
}
)"),
            std::string::npos)
      << optimized;
  EXPECT_NE(to_string(graph, {.optimized = true, .dot = true}).find("cluster"), std::string::npos);
}

TEST_F(GraphTest, NoChangeOfOneByteCrashesTheLoader) {
  const Tensor z = runtime.full({}, std::complex(1.0, -0.0), DType::complex128);
  const auto function = [&](const Tensor& input) {
    const Tensor rows = clip(matmul(input, w), -HUGE_VAL, 9) * runtime.asarray({1.0F, 2.0F});
    return unstack(roll(rows, {1}, 0) + runtime.full({2}, 1.5) + z, 1);
  };
  capture(function, {}, x).save(path("graph"));
  const std::string whole = bytes_of(path("graph"));
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = "0129-[{,.ex"[random() % 11];
    try {
      Graph::load(runtime, put("changed", bytes));
    } catch (const Error& error) {
      EXPECT_NE(error.code(), ErrorCode::foreign) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 700);
}

TEST_F(GraphTest, AHundredThousandOpsNeedOnlyASmallStack) {
  std::function<void()> work = [&] {
    const auto chain = [](Tensor input) {
      for (int i = 0; i < 50'000; ++i) input = -(input + (i % 3));
      return input;
    };
    const Tensor start = counting({2}, DType::int64);
    EXPECT_EQ(values(reloaded(capture(chain, {}, start)).run({{"input0", start}})[0].tensor),
              values(chain(start)));
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{512} << 10);
  pthread_t thread{};
  const auto start = [](void* body) -> void* {
    (*static_cast<decltype(work)*>(body))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_EQ(FileReader(path("graph")).entries().size(), 0);
}

}  // namespace
}  // namespace tenon::test
