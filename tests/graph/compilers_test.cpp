// Graph compilers: what they are offered, how their parts are cut and run, and how they may fail.
#include <gtest/gtest.h>

#include <random>
#include <set>
#include <tenon/plugin.hpp>
#include <tenon/plugin/compiler.hpp>

#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using Tensors = std::vector<Tensor>;
using Texts = std::vector<std::string>;

std::string ops_in(const GraphView& graph) {
  std::string text;
  for (const GraphNode& node : graph.nodes) (text += text.empty() ? "" : " ") += node.op;
  return text;
}

/// Carries a part out with ordinary calls, of ops without attributes.
CompiledPart replayed(const GraphView& graph) {
  return {[graph](Context, const Tensors& inputs, const Tensors& outputs) {
    Tensors all(graph.value_count);
    for (std::size_t i = 0; i < inputs.size(); ++i) all[graph.inputs[i].index()] = inputs[i];
    for (const GraphNode& node : graph.nodes) {
      Tensors operands;
      for (const GraphValue& x : node.inputs) {
        operands.push_back(x.defined() && !x.constant().defined() ? all[x.index()] : x.constant());
      }
      all[node.outputs[0].index()] = call(std::string(node.op), operands)[0];
    }
    for (std::size_t i = 0; i < outputs.size(); ++i)
      copy(outputs[i], all[graph.outputs[i].index()]);
  }};
}

class Compilers : public testing::Test {
 protected:
  Runtime start(const std::string& config = "{}") {
    return Runtime::from_json(config,
                              {.log = [this](const char* text) { log.emplace_back(text); }});
  }

  /// A compiler that claims the named ops, and notes what it sees.
  void add(const Runtime& runtime, const std::string& name, const std::set<std::string_view>& ops,
           const std::function<CompiledPart(const GraphView&)>& make = replayed) {
    const auto claim = [this, ops](const GraphView& graph) {
      offered.push_back(ops_in(graph));
      std::vector<bool> claimed(graph.nodes.size());
      for (std::size_t i = 0; i < claimed.size(); ++i) claimed[i] = ops.contains(graph.nodes[i].op);
      return claimed;
    };
    const auto compile = [this, name, make](const GraphView& graph) {
      parts.push_back(name + ": " + ops_in(graph));
      return make(graph);
    };
    add_plugin(runtime, name,
               [&](Registry& registry) { add_compiler(registry, {"cpu", claim, compile}); });
  }

  Texts log;
  Texts offered;
  Texts parts;
};

TEST_F(Compilers, SeeOpsAsTheyWereCalledAndFoldedConstants) {
  const Runtime runtime = start();
  add(runtime, "acme", {"conv2d"}, [](const GraphView& graph) -> CompiledPart {
    const GraphNode& node = graph.nodes[0];
    EXPECT_EQ(node.attribute<Shape>("stride"), Shape({2, 1}));
    EXPECT_EQ(values(node.inputs[1].constant()), Numbers({3}));
    EXPECT_FALSE(node.inputs[2].defined());
    EXPECT_EQ(graph.inputs.size(), 1);
    return {[](Context, const Tensors& /*inputs*/, const Tensors& outputs) {
      copy(outputs[0], outputs[0].runtime().ones({}));
    }};
  });
  const Tensor weight = freeze(runtime.ones({1, 1, 1, 1}));
  const auto network =
      compile([&](Tensor x) { return conv2d(x, weight * 3, {}, {.stride = {2, 1}}) + 1; });
  EXPECT_EQ(values(network(runtime.zeros({1, 1, 3, 1}))), Numbers({2, 2}));
  EXPECT_EQ(offered, Texts({"conv2d add"}));
}

TEST_F(Compilers, GetConnectedPartsThatNeverNeedTheirOwnResults) {
  const Runtime runtime = start();
  add(runtime, "acme", {"add", "negative"});
  const auto function = [](Tensor x, Tensor y) {
    const Tensor first = -x;
    return std::pair((first + abs(y)) + square(first), -y);
  };
  const Tensor x = counting(runtime, {3});
  EXPECT_EQ(values(compile(function)(x, x * 2).first), Numbers({0, 2, 6}));
  std::ranges::sort(parts);
  EXPECT_EQ(parts, Texts({"acme: add", "acme: negative", "acme: negative add"}));
}

TEST_F(Compilers, KeepTheResultsOfRandomFunctionsWithWrites) {
  const Runtime runtime = start();
  add(runtime, "first", {"add", "minimum"});
  add(runtime, "second", {"subtract", "add"});
  for (unsigned seed = 0; seed < 200; ++seed) {
    const auto function = [seed](Tensors all) {
      std::mt19937 bits(seed);
      const auto any = [&] {
        return all[all.size() - 1 - (bits() % std::min<std::size_t>(all.size(), 6))];
      };
      for (int i = 0; i < 16; ++i) {
        const Tensors operands{any(), any()};
        if (bits() % 12 == 0) copy(operands[0], operands[1]);
        all.push_back(
            call(std::array{"add", "subtract", "minimum", "maximum"}[bits() % 4], operands)[0]);
        if (bits() % 8 == 0) all.push_back(flip(any()));
      }
      return concat({any(), any(), all[0], all[1]});
    };
    const auto inputs = [&] {
      return Tensors{counting(runtime, {3}), runtime.asarray({5.F, -1.F, 2.F})};
    };
    ASSERT_EQ(values(compile(function)(inputs())), values(function(inputs()))) << seed;
  }
  EXPECT_GT(parts.size(), 500);
}

TEST_F(Compilers, AreChosenAndOrderedByTheConfig) {
  const auto parts_with = [&](const std::string& list) {
    const Runtime runtime = start(R"({"plugins": {"first": {}, "second": {}})" + list + "}");
    add(runtime, "first", {"exp", "log"});
    add(runtime, "second", {"log"});
    compile([](Tensor x) { return log1p(tenon::log(exp(x))); })(runtime.ones({2}));
    return std::exchange(parts, {});
  };
  EXPECT_EQ(parts_with(""), Texts({"second: log", "first: exp"}));
  EXPECT_EQ(parts_with(R"(, "compilers": ["first", "second"])"), Texts({"first: exp log"}));
  EXPECT_EQ(parts_with(R"(, "compilers": ["second"])"), Texts({"second: log"}));
  EXPECT_EQ(parts_with(R"(, "compilers": [])"), Texts());
  EXPECT_EQ(log, Texts());
}

TEST_F(Compilers, ThatAConfigNamesInVainAreReported) {
  EXPECT_ERROR(start(R"({"compilers": ["cpu"]})"), config, "/compilers/0", "has no graph compiler");
  EXPECT_ERROR(start(R"({"compilers": ["onxx"]})"), config, "did you mean \"onnx\"");
  EXPECT_ERROR(start(R"({"compilers": "acme"})"), config, "/compilers");
  start(R"({"compilers": ["acme"]})");
  ASSERT_EQ(log.size(), 1);
  EXPECT_NE(log[0].find("\"acme\" is skipped"), std::string::npos) << log[0];
}

TEST_F(Compilers, AreNotOfferedGradientsOrEffects) {
  const Runtime runtime = start();
  add(runtime, "acme", {"exp", "multiply"});
  const Tensor w = variable(runtime, {1, 2});
  const auto function =
      compile([&](Tensor x) { return matmul(exp(x), w) + uniform(runtime, {2}) * 0; });
  const Tensor y = function(runtime.zeros({2}, DType::float64));
  ASSERT_EQ(offered.size(), 1);
  EXPECT_TRUE(offered[0] == "exp multiply" || offered[0] == "multiply exp") << offered[0];
  sum(y).backward();
  EXPECT_EQ(values(w.grad()), Numbers({2, 2}));
}

TEST_F(Compilers, ThatFailLeaveTheWorkToOthersAndAreReportedOnce) {
  const Runtime runtime = start();
  add(runtime, "spare", {"abs"});
  add(runtime, "acme", {"abs", "square"},
      [](const GraphView&) -> CompiledPart { throw std::runtime_error("no licence"); });
  const auto function = compile([](Tensor x) { return square(abs(x) - 1); });
  EXPECT_EQ(values(function(counting(runtime, {3}))), Numbers({1, 0, 1}));
  EXPECT_EQ(values(function(counting(runtime, {2}))), Numbers({1, 0}));
  EXPECT_EQ(std::ranges::count(parts, "spare: abs"), 2);
  EXPECT_EQ(log, Texts({"acme: its graph compiler failed to compile, and such work runs without "
                        "it: no licence"}));
}

TEST_F(Compilers, MayDeclineInSilenceButFailARun) {
  const Runtime runtime = start();
  add(runtime, "shy", {"abs"},
      [](const GraphView&) -> CompiledPart { throw Error(ErrorCode::declined, ""); });
  ErrorCode code = ErrorCode::declined;
  add(runtime, "acme", {"square"}, [&](const GraphView&) -> CompiledPart {
    return {[&](Context, const Tensors&, const Tensors&) { throw Error(code, "too hot"); }};
  });
  const auto function = compile([](Tensor x) { return square(abs(x)); });
  EXPECT_EQ(values(function(counting(runtime, {3}))), Numbers({0, 1, 4}));
  code = ErrorCode::device;
  EXPECT_ERROR(function(counting(runtime, {3})), device, "acme(square): too hot");
  EXPECT_EQ(log, Texts());
}

TEST_F(Compilers, ChooseTheLayoutsOfTheirOutputs) {
  for (const Strides& strides : {Strides{1, 2}, Strides{4, 1}}) {
    const Runtime runtime = start();
    add(runtime, "acme", {"negative"},
        [&](const GraphView& graph) -> CompiledPart { return {replayed(graph).run, {strides}}; });
    const Tensor x = counting(runtime, {2, 3});
    EXPECT_EQ(values(compile([](Tensor y) { return reshape(-y, {-1}) * 2; })(x)), values(x * -2));
    EXPECT_EQ(compile([](Tensor y) { return -y; })(x).strides() == strides, log.empty());
  }
  ASSERT_EQ(log.size(), 1);
  EXPECT_NE(log[0].find("the strides (4, 1) do not fill the shape (2, 3)"), std::string::npos);
}

TEST_F(Compilers, ShowInListingsAndProfilesAndEndWithTheirPlans) {
  const Runtime runtime = start();
  const auto token = std::make_shared<int>();
  add(runtime, "acme", {"exp", "negative"}, [&](const GraphView& graph) -> CompiledPart {
    return {[token, run = replayed(graph).run](Context context, const Tensors& x,
                                               const Tensors& y) { run(context, x, y); }};
  });
  {
    const Graph graph =
        capture([](Tensor x) { return exp(-x) + 1; }, {.inputs = {"x"}}, runtime.ones({2}));
    EXPECT_NE(to_string(graph, {.optimized = true}).find("compiled by acme {\n  %0 = negative(x)"),
              std::string::npos);
    const Profile profile(runtime);
    std::ignore = graph.run({{"x", runtime.ones({2})}});
    EXPECT_NE(profile.table().find("acme(negative, exp)"), std::string::npos);
    EXPECT_NE(profile.json().find("\"acme\": 1"), std::string::npos);
    EXPECT_EQ(token.use_count(), 2);
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(Compilers, SeeNoArgumentThatIsNewerThanThey) {
  const Runtime runtime = start();
  add_plugin(runtime, "ops", [](Registry& registry) {
    registry.op("ops.scale", "")
        .input("x")
        .added_later()
        .attribute("by", 1.0)
        .define([](Tensor x, double by) { return x * by; });
  });
  add(runtime, "acme", {});
  compile([](Tensor x) {
    return call("ops.scale", {call("ops.scale", {x})[0]}, {{"by", 2.0}})[0];
  })(runtime.ones({2}));
  EXPECT_EQ(offered, Texts({"ops.scale"}));
}

}  // namespace
}  // namespace tenon::test
