// Parameters that view one buffer stay tied in a graph's file.
#include <tenon/graph.hpp>
#include <tenon/plugin.hpp>

#include "files/fixture.hpp"
#include "support/mock_backend.hpp"

namespace tenon::test {
namespace {

class Ties : public FileTest {
 protected:
  Ties() { w.set_requires_grad(true); }

  /// Its output weighs each element of each parameter differently.
  [[nodiscard]] Graph graph_of(const std::vector<Tensor>& tensors) const {
    CaptureOptions options;
    for (const Tensor& x : tensors) {
      options.parameters.push_back({std::string(1, 'a' + options.parameters.size()), x});
    }
    const auto function = [&] {
      Tensor total = runtime.zeros({});
      for (const Tensor& x : tensors) {
        const Tensor flat = astype(abs(reshape(x, {-1})), DType::float32);
        total = total + sum(flat * runtime.arange(x.size(), DType::float32));
      }
      return total;
    };
    return capture(function, options);
  }

  /// Twice, as a loaded graph must keep its ties too.
  [[nodiscard]] Graph reloaded(const Graph& graph) const {
    graph.save(path("once"));
    Graph::load(runtime, path("once")).save(path("graph"));
    EXPECT_EQ(bytes_of(path("once")), bytes_of(path("graph")));
    const NoGradScope off;
    return Graph::load(runtime, path("graph"));
  }

  [[nodiscard]] Names stored() const {
    Names names;
    for (const FileEntry& entry : FileReader(path("graph")).entries()) names.push_back(entry.name);
    return names;
  }

  static Tensor output(const Graph& graph) { return graph.run({})[0].tensor; }

  /// `leaf` of the loaded graph must act as `original` does, through two steps of training.
  void expect_same_training(const Graph& graph, const Tensor& original, const char* leaf) const {
    const Graph loaded = reloaded(graph);
    ASSERT_EQ(loaded.leaves().size(), 1U);
    const Tensor own = loaded.leaves().at(leaf);
    for (int step = 0; step < 2; ++step) {
      EXPECT_EQ(values(output(loaded)), values(output(graph)));
      original.set_grad({});
      own.set_grad({});
      output(graph).backward();
      output(loaded).backward();
      EXPECT_EQ(values(own.grad()), values(original.grad()));
      const NoGradScope update;
      for (const Tensor& x : {original, own}) x += 1;
    }
  }

  Tensor w = counting({3, 4}, DType::float32) + 1;
};

TEST_F(Ties, AViewOfAParameterSharesItsElementsAndItsGradient) {
  for (const Tensor& view :
       {matrix_transpose(w), w[1], w[Slice{.step = -2}], reshape(w, {2, 6}), flip(w), real(w),
        broadcast_to(w[0], {5, 4}), diagonal(w), unstack(w, 1)[2], split(w, {1, 3}, 1)[1],
        expand_dims(transposed(w)[Slice{1, 3}], 0), w.to(Cpu{})[2],
        imag(reinterpret(w, DType::complex64))}) {
    if (view.raw() == w.raw()) continue;
    expect_same_training(graph_of({view, w}), w, "b");
    EXPECT_EQ(stored(), Names{"b"});
  }
}

TEST_F(Ties, ALeafThatOnlyItsViewsStoodForBecomesAParameter) {
  const Tensor turned = transposed(w);
  expect_same_training(graph_of({turned[Slice{0, 3}], turned[2], w[2]}), w, "tenon.base.3");
  expect_same_training(graph_of({turned[Slice{0, 3}], turned[2]}), w, "tenon.base.2");
}

TEST_F(Ties, ALeafKeepsTheStridesThatItsViewsNeed) {
  const Tensor columns = transposed(w).detach();
  columns.set_requires_grad(true);
  expect_same_training(graph_of({columns, reshape(transposed(columns), {12})}), columns, "a");
}

TEST_F(Ties, HandlesWithoutAHistoryShareOnlyTheirElements) {
  const Tensor own_leaf = transposed(w).detach();
  own_leaf.set_requires_grad(true);
  const Graph graph = graph_of({w, w.detach(), own_leaf, reinterpret(w.detach(), DType::uint8)});
  const Graph loaded = reloaded(graph);
  EXPECT_EQ(stored(), Names{"a"});
  const NamedTensors parameters = loaded.leaves();
  EXPECT_FALSE(parameters.at("b").requires_grad());
  output(graph).backward();
  output(loaded).backward();
  EXPECT_EQ(values(parameters.at("a").grad()), values(w.grad()));
  EXPECT_EQ(values(parameters.at("c").grad()), values(own_leaf.grad()));
  copy(parameters.at("b")[1], 0);
  EXPECT_EQ(values(parameters.at("a")[1]), Numbers(4, 0));
  EXPECT_EQ(values(parameters.at("c")[0]), (Numbers{1, 0, 9}));
  EXPECT_EQ(values(parameters.at("d")[1]), Numbers(16, 0));
}

TEST_F(Ties, TwoWrapsOfOneArrayAreTiedAndTheRestOfItIsNotSaved) {
  std::array<float, 9> array{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const Tensor row = runtime.wrap(&array[3], {3});
  const Tensor column = runtime.wrap(&array[7], {3}, {.strides = {-3}});
  const Tensor windows = runtime.wrap(&array[3], {2, 2}, {.strides = {1, 1}});
  const NamedTensors loaded = reloaded(graph_of({row, column, windows})).parameters();
  EXPECT_EQ(values(reinterpret(load(runtime, path("graph")), DType::float32)),
            (Numbers{2, 0, 4, 5, 6, 0, 8}));
  copy(loaded.at("a"), 0);
  EXPECT_EQ(values(loaded.at("b")), (Numbers{8, 0, 2}));
  EXPECT_EQ(values(loaded.at("c")), Numbers(4, 0));
}

TEST_F(Ties, ViewsThatShareNoElementAreStoredAsAnyOthers) {
  std::vector<Tensor> parts = split(w, {1, 3}, 1);
  parts.push_back(w * 2);
  const Graph loaded = reloaded(graph_of(parts));
  EXPECT_EQ(loaded.leaves().size(), 3U);
  for (Tensor& part : parts) {
    part = clone(part.detach());
    part.set_requires_grad(true);
  }
  graph_of(parts).save(path("apart"));
  EXPECT_EQ(bytes_of(path("graph")), bytes_of(path("apart")));
}

TEST_F(Ties, TheyHoldOnAnotherDevice) {
  graph_of({w, transposed(w), w.detach()[Slice{1, 3}]}).save(path("graph"));
  add_mock_backend(runtime);
  Graph::load(runtime, path("graph"), {.device = "mock"}).save(path("again"));
  const NamedTensors loaded = Graph::load(runtime, path("again"), {.device = "mock"}).parameters();
  copy(loaded.at("c"), runtime.zeros({2, 4}));
  EXPECT_EQ(values(loaded.at("b")), (Numbers{1, 0, 0, 2, 0, 0, 3, 0, 0, 4, 0, 0}));
}

TEST_F(Ties, OneThatAFileCannotKeepIsAnError) {
  add_plugin(runtime, "acme", [](Registry& registry) {
    registry.op("acme.reverse_gradient", "")
        .input("x")
        .define([](const Tensor& x) { return x; })
        .gradient([](const Tensor& grad) { return -grad; });
  });
  const Graph graph = graph_of({w, call("acme.reverse_gradient", {w})[0]});
  EXPECT_ERROR(graph.save(path("graph")), unsupported, "\"a\" and \"b\"", "inside the function");
  EXPECT_EQ(listing(), Names{});
}

}  // namespace
}  // namespace tenon::test
