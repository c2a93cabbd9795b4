// Formats, and the graphs without sizes that they build.
#include <gtest/gtest.h>

#include <sstream>
#include <tenon/nn.hpp>

#include "graph/toy_format.hpp"
#include "support/errors.hpp"
#include "support/scratch_folder.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

class Formats : public testing::Test {
 protected:
  [[nodiscard]] Graph load(std::string_view text, const GraphLoadOptions& options = {}) const {
    return ToyFormat::load(runtime, text, options);
  }
  [[nodiscard]] Numbers run(const Graph& model, const std::vector<float>& x) const {
    return values(model.run({{"x", runtime.asarray(x)}}).at("y"));
  }

  Runtime runtime;
  ToyFormat format{runtime};
  ScratchFolder folder;
};

TEST_F(Formats, ClaimAFileByItsStartOrItsExtension) {
  EXPECT_EQ(run(Graph::load(runtime, folder.write("model.bin", "toyw")), {1}), Numbers({4}));
  EXPECT_EQ(run(Graph::load(runtime, folder.write("model.TOY", "...w")), {1}), Numbers({4}));
  EXPECT_ERROR(Graph::load(runtime, folder.write("model.bin", "...w")), format, "model.bin", "toy");
  EXPECT_ERROR(Graph::load(runtime, folder.write("model.toy", "toy?")), format, "model.toy",
               "no step ?");
  EXPECT_ERROR(Graph::load(runtime, folder.write("model.toy", "")), format, "empty");
}

TEST_F(Formats, DescribeTheirModelsAndSaveThem) {
  const std::string path = folder.write("model.toy", "toywn");
  const Graph model = Graph::load(runtime, path);
  EXPECT_EQ(model.inputs().at(0).shape, Shape(-1));
  EXPECT_EQ(model.inputs().at(0).axis_names, std::vector<std::string>{"length"});
  EXPECT_EQ(model.metadata().at(0).value, "wn");
  EXPECT_EQ(model.paths(), std::vector{path});
  EXPECT_TRUE(
      to_string(model).starts_with("input x: float32 (length,)\noutput y = %2: float32 (?,)\n"));
  EXPECT_ERROR(model.run({{"x", runtime.ones({1, 1})}}), shape, "(length,)");
  model.save(folder.path() / "copy");
  EXPECT_EQ(run(Graph::load(runtime, folder.path() / "copy"), {1}), Numbers({5}));
}

TEST_F(Formats, ReplaceTwoFilesSoThatTheyAlwaysBelongTogether) {
  const auto read = [&](const std::string& name) {
    return (std::ostringstream() << std::ifstream(folder.path() / name).rdbuf()).str();
  };
  const Graph model = load("toyw");
  std::string weights;
  format.save = [&](const Sink& sink) {
    sink.write(sink.name() + ".data");
    sink.open(".data").write(weights);
    // The last steps then fail, as if the process had ended before them.
    if (weights == "third" && sink.name() != "m") {
      std::filesystem::remove(folder.path() / "m.data");
      folder.write("m.data/obstacle", "");
    }
  };
  for (const char* own : {"first", "second"}) {
    weights = own;
    model.save(folder.path() / "m");
    EXPECT_EQ(read("m"), "m.data");
    EXPECT_EQ(read("m.data"), own);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
  }
  weights = "third";
  EXPECT_ERROR(model.save(folder.path() / "m"), io, "in place");
  EXPECT_EQ(read(read("m")), "third");
}

TEST_F(Formats, FoldConstantsOnceAndCaptureOnceForEachShape) {
  const Graph model = load("toywnw");
  EXPECT_EQ(format.calls, 1);
  for (int turn = 0; turn < 3; ++turn) {
    EXPECT_EQ(run(model, {1}), Numbers({20}));
    EXPECT_EQ(run(model, {1, 2}), Numbers({24, 40}));
  }
  EXPECT_EQ(format.calls, 1 + (2 * 3));
}

TEST_F(Formats, SplitAPlanWhereASizeOrABranchDependsOnData) {
  const Graph model = load("toywbpn");
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_EQ(run(model, {1, -2, 3}), Numbers({6, 14}));
    EXPECT_EQ(run(model, {1, -5, 3}), Numbers({21}));
    EXPECT_EQ(run(model, {0, 0, 0}), Numbers());
  }
  format.calls = 0;
  EXPECT_EQ(run(model, {2, 2, -1}), Numbers({10, 10}));
  EXPECT_EQ(format.calls, 2);
  const std::string text = to_string(model, {.optimized = true});
  EXPECT_NE(text.find("eager b"), std::string::npos);
  EXPECT_NE(text.find("plan {"), std::string::npos);
}

TEST_F(Formats, GiveOutputsThatShareNothing) {
  const Tensor x = runtime.ones({2});
  for (const char* text : {"toy", "toyb"}) {
    load(text).run({{"x", x}}).at("y") += 1;
    EXPECT_EQ(values(x), Numbers({1, 1}));
  }
}

TEST_F(Formats, NeedNoPlanForEachValueOfAFrozenInput) {
  const Graph model = load("toyw");
  for (const float x : {1.0F, 2.0F, 3.0F}) {
    EXPECT_EQ(model.run({{"x", freeze(runtime.full({1}, x))}}).at("y").item<float>(), 4 * x);
  }
  EXPECT_EQ(format.calls, 2);
}

TEST_F(Formats, NameTheNodeThatFails) {
  const Graph model = load("toywe");
  EXPECT_ERROR(run(model, {1}), shape, "e \"a node\"", "reshape");
  EXPECT_EQ(run(model, std::vector<float>(7, 1)), Numbers(7, 4));
}

TEST_F(Formats, BecomePartOfACompiledFunction) {
  const Graph model = load("toywn");
  auto twice = compile([&](Tensor x) { return model.run({{"x", x}}).at("y") * 2; });
  EXPECT_EQ(values(twice(runtime.ones({2}))), Numbers({12, 12}));
  const Graph branching = load("toyb");
  auto refused = compile([&](Tensor x) { return branching.run({{"x", x}}).at("y"); });
  EXPECT_ERROR(refused(runtime.ones({2})), capture);
}

TEST_F(Formats, TrainAcrossTheirParts) {
  EXPECT_TRUE(load("toyw").parameters().empty());
  const Graph model = load("toywpw", {.trainable = true});
  nn::Sgd optimizer(nn::parameters_of(model.leaves()), {.lr = 1.0 / 32});
  sum(model.run({{"x", runtime.asarray({1.0F, -1.0F})}}).at("y")).backward();
  EXPECT_EQ(model.parameters().at("weight").grad().item<float>(), 16);
  optimizer.step();
  EXPECT_EQ(run(model, {1}), Numbers({9}));
}

TEST_F(Formats, StopWhenAsked) {
  const Graph model = load("toyp");
  const std::atomic<bool> stop = true;
  const StopScope scope(stop);
  EXPECT_ERROR(run(model, {1}), stopped);
}

TEST_F(Formats, AreRefusedAGraphThatIsNoneOrUnfinished) {
  DynamicGraph graph(runtime, Cpu{});
  const auto same = [](Items items) { return items; };
  EXPECT_ERROR(graph.add_node({.kind = "k", .inputs = {5}, .run = same}), invalid_argument,
               "no value 5");
  const TenonValueId x = graph.add_input();
  const TenonValueId y =
      graph.add_node({.kind = "k", .inputs = {x}, .output_count = 2, .run = same});
  EXPECT_ERROR(graph.add_input(), invalid_argument, "before nodes");
  EXPECT_ERROR(graph.run({}), invalid_argument, "not finished");
  graph.finish({y});
  EXPECT_ERROR(graph.run({}), invalid_argument, "1 inputs");
  EXPECT_ERROR(graph.run(Items{runtime.ones({1})}), format, "2 outputs");
}

}  // namespace
}  // namespace tenon::test
