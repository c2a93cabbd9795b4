// Each pass over a graph, on its own.
#include "stages.hpp"

namespace tenon::graph {
namespace {

TEST_F(Passes, CaptureKeepsAnOpWholeUnlessABackwardPassLooksInside) {
  matrix.set_requires_grad(true);
  EXPECT_EQ(ops_of(captured([](Tensor x) { return acme("composed", x); }, matrix)),
            "acme.composed");
  const auto slope = [](Tensor x) { return grad(sum(acme("composed", x)), {x}); };
  EXPECT_TRUE(ops_of(captured(slope, matrix)).starts_with("exp log1p sum"));
}

TEST_F(Passes, DeadWorkGoesButEffectsStay) {
  const auto body = [&](Tensor x, Tensor y) {
    std::ignore = sin(exp(x));
    std::ignore = acme("noisy", cos(x)) + 1;
    return x + y;
  };
  EXPECT_EQ(after(remove_dead, body), "cos acme.noisy add");
}

TEST_F(Passes, RepeatedWorkIsMerged) {
  EXPECT_EQ(after(merge, [](Tensor x, Tensor) { return sin(x * 2) + sin(x * 2); }),
            "multiply sin add");
}

TEST_F(Passes, CallsThatDifferOrHaveEffectsAreNotMerged) {
  const auto body = [&](Tensor x, Tensor) {
    Tensors results{x * 0.0, x * -0.0, sum(x, 0), sum(x, 1), acme("noisy", x), acme("noisy", x)};
    const NoGradScope off;
    results.push_back(sum(x, 0));
    return results;
  };
  EXPECT_EQ(after(merge, body), "multiply multiply sum sum acme.noisy acme.noisy sum");
}

TEST_F(Passes, SmallConstantsAreFolded) {
  Graph graph = captured([&](Tensor x) { return x + (runtime.arange(3) * 2); }, row);
  fold(graph);
  ASSERT_EQ(ops_of(graph), "add");
  EXPECT_EQ(graph.values[graph.nodes[0].inputs[1]].constant.to_vector<int>(),
            (std::vector{0, 2, 4}));
}

TEST_F(Passes, LargeRandomAndClosedOverValuesAreNotFolded) {
  const auto body = [&](Tensor, Tensor) {
    return Tensors{runtime.arange(1 << 20), uniform(runtime, {3}), exp(row)};
  };
  EXPECT_EQ(after(fold, body), "arange uniform exp");
}

TEST_F(Passes, DefinitionsAreInlinedWhereNoKernelServes) {
  const auto body = [](Tensor x, Tensor) {
    return Tensors{acme("composed", x), acme("ruled", x), acme("noisy", x), tanh(x), flip(x)};
  };
  EXPECT_EQ(after(inline_plainly, body), "exp log1p exp log1p acme.noisy tanh flip");
  EXPECT_EQ(after(inline_for_gradients, body), "exp log1p acme.ruled acme.noisy tanh flip");
}

TEST_F(Passes, AChainIsFusedWithItsCastsAndBroadcasts) {
  const auto body = [](Tensor x, Tensor y) {
    return astype(acme("scalar", x * broadcast_to(y, {4, 3})), DType::float64) > 1;
  };
  EXPECT_EQ(after(fuse_plainly, body), "[broadcast_to multiply acme.scalar astype greater]");
}

TEST_F(Passes, WorkOnASmallerShapeIsNotRepeatedForEachElement) {
  EXPECT_EQ(after(fuse_plainly, [](Tensor x, Tensor y) { return (x * exp(-y)) + 1; }),
            "[negative exp] [multiply add]");
}

TEST_F(Passes, FusionMakesNoCycleThroughAnotherOp) {
  const auto body = [](Tensor x, Tensor) {
    const Tensor early = exp(x);
    const Tensor late = sin(x);
    return early + flip(early) + late;
  };
  EXPECT_EQ(after(fuse_plainly, body), "[exp] flip [sin add add]");
}

TEST_F(Passes, OpsThatReadTheSameTensorShareAPass) {
  EXPECT_EQ(after(fuse_plainly, [](Tensor x, Tensor) { return Tensors{sin(x), cos(x)}; }),
            "[sin cos]");
}

TEST_F(Passes, AChainIsFusedIntoTheReductionThatAloneReadsIt) {
  EXPECT_EQ(after(fuse_plainly, [](Tensor x, Tensor y) { return sum(square(x - y), 0); }),
            "[subtract square sum]");
  const auto also_returned = [](Tensor x, Tensor y) {
    const Tensor terms = square(x - y);
    return std::pair(terms, sum(terms));
  };
  EXPECT_EQ(after(fuse_plainly, also_returned), "[subtract square] sum");
}

TEST_F(Passes, FusionKeepsEffectsInOrder) {
  const auto body = [&](Tensor x, Tensor) {
    const Tensor first = exp(x);
    std::ignore = acme("noisy", first);
    const Tensor second = uniform(runtime, {4, 3});
    return (second * x) + first;
  };
  EXPECT_EQ(after(fuse_plainly, body), "[exp] acme.noisy uniform [multiply add]");
}

TEST_F(Passes, WhatComesFromALargeConstantIsFolded) {
  const Tensor weights = freeze(runtime.ones({1 << 17}));
  EXPECT_EQ(after(fold, [&](Tensor, Tensor) { return sqrt(flip(weights) * 2); }), "");
  EXPECT_EQ(after(fold, [&](Tensor, Tensor) { return broadcast_to(weights, {2, 1 << 17}) * 2; }),
            "broadcast_to multiply");
}

TEST_F(Passes, NothingIsMergedAcrossAWriteOrFoldedIfItIsWritten) {
  const auto body = [&](Tensor x, Tensor y) {
    const Tensor before = sum(x);
    const Tensor zeros = runtime.zeros({3});
    copy(x[0], y);
    copy(zeros[0], y[0]);
    return Tensors{before, sum(x), sum(x), zeros, runtime.zeros({3})};
  };
  EXPECT_EQ(after(optimize_plainly, body), "sum full select copy! select select copy! sum");
}

TEST_F(Passes, AWriteIntoAPrivateValueBecomesPartOfItsChain) {
  const auto body = [](Tensor x, Tensor y) {
    const Tensor total = exp(x);
    total += y;
    total *= 2;
    return total;
  };
  EXPECT_EQ(after(optimize_plainly, body), "[exp add multiply]");
}

TEST_F(Passes, WritesShareAPassWithWhatTheyReadButNotWithWhatReadsThem) {
  const auto body = [&](Tensor x, Tensor) {
    const Tensor next = x * matrix;
    copy(matrix, x + 1);
    copy(x, next);
    return exp(x);
  };
  EXPECT_EQ(after(optimize_plainly, body), "[multiply add copy copy]! [exp]");
}

TEST_F(Passes, AKernelFillsItsTargetItself) {
  const Tensor position = runtime.asarray({2});
  EXPECT_TRUE(after(optimize_plainly, [&](Tensor x, Tensor y) {
                copy(x[position], y);
              }).ends_with(" scatter!"));
}

TEST_F(Passes, WorkFromWhichNoGradientReachesAResultIsNotRecorded) {
  Graph graph = captured([](Tensor x) { return std::pair(exp(x).detach(), sin(x)); }, matrix);
  detach_unreached(graph);
  ASSERT_EQ(ops_of(graph), "exp detach sin");
  EXPECT_TRUE(graph.nodes[0].detached);
  EXPECT_FALSE(graph.nodes[2].detached);
}

TEST_F(Passes, AnAdamUpdateIsOnePassOverMemory) {
  const auto adam = [](Tensor weight, Tensor slope, Tensor mean, Tensor spread, Tensor step) {
    mean = (0.9 * mean) + (0.1 * slope);
    spread = (0.999 * spread) + (0.001 * square(slope));
    const Tensor scale = sqrt(spread / (1 - pow(0.999, step))) + 1e-8;
    return std::tuple(weight - (1e-3 * mean / (1 - pow(0.9, step)) / scale), mean, spread);
  };
  const Graph graph =
      optimize(captured(adam, matrix, matrix, matrix, matrix, runtime.ones({})), Needs(5, false));
  const auto is_large = [&](const Node& node) { return graph.values[node.outputs[0]].count > 1; };
  ASSERT_EQ(std::ranges::count_if(graph.nodes, is_large), 1);
  EXPECT_EQ(graph.nodes.back().outputs.size(), 3);
}

}  // namespace
}  // namespace tenon::graph
