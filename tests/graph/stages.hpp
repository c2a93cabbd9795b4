// What the tests of the compiler's stages share.
#pragma once

#include <gtest/gtest.h>

#include <tenon/compile.hpp>
#include <tenon/plugin.hpp>

#include "graph/function.hpp"
#include "graph/simplify/passes.hpp"

namespace tenon::graph {

using Tensors = std::vector<Tensor>;

/// The ops in order, with the bodies of fused nodes in brackets. Those that write end in "!".
inline std::string ops_of(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes) {
    if (!text.empty()) text += ' ';
    if (node.body != nullptr) {
      text += "[" + ops_of(*node.body) + "]";
    } else {
      text += node.is_copy() ? "copy" : node.op->name;
    }
    if (node.writes()) text += '!';
  }
  return text;
}

class Passes : public testing::Test {
 protected:
  Passes() {
    runtime.load_plugin(CPU_PLUGIN);
    add_plugin(runtime, "acme", [](Registry& registry) {
      const auto soft = [](Tensor x) { return log1p(exp(x)); };
      registry.op("acme.composed", "").input("x").define(soft);
      registry.op("acme.ruled", "")
          .input("x")
          .elementwise()
          .define(soft)
          .gradient([](Tensor grad, Tensor x) { return grad * sigmoid(x); });
      registry.op("acme.scalar", "").input("x").scalar([](float x) { return x + 1; });
      registry.op("acme.noisy", "").input("x").elementwise().effects().define(soft);
    });
    matrix = runtime.ones({4, 3});
    row = runtime.ones({3});
  }

  template <class Body, class... Arguments>
  static Graph captured(Body body, const Arguments&... arguments) {
    detail::FunctionCall call(body, arguments...);
    return capture(call.raw()).graph;
  }

  /// What a pass makes of a function of `matrix` and `row`.
  template <class Pass, class Body>
  [[nodiscard]] std::string after(const Pass& pass, Body body) const {
    Graph graph = captured(body, matrix, row);
    pass(graph);
    return ops_of(graph);
  }

  static void inline_plainly(Graph& graph) { inline_definitions(graph, Needs(2, false)); }
  static void inline_for_gradients(Graph& graph) { inline_definitions(graph, Needs(2, true)); }
  static void fuse_plainly(Graph& graph) {
    for (Node& node : graph.nodes) node.detached = true;
    fuse(graph, {});
    remove_dead(graph);
  }
  static void merge(Graph& graph) { merge_repeats(graph, {graph, {}}); }
  static void fold(Graph& graph) { fold_constants(graph, {graph, {}}); }
  static void optimize_plainly(Graph& graph) { graph = optimize(graph, Needs(2, false)); }
  static Tensor acme(const std::string& op, const Tensor& x) { return call("acme." + op, {x})[0]; }

  Runtime runtime;
  Tensor matrix;
  Tensor row;
};

}  // namespace tenon::graph
