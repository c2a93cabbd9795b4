// `tenon graph`: shows a saved graph, as text or for Graphviz.
#include <iostream>
#include <tenon/gradient.hpp>
#include <tenon/graph.hpp>

#include "core/escape.hpp"
#include "startup.hpp"

namespace tenon::cli {
namespace {

class ShowGraph final : public Command {
 public:
  Syntax syntax() override {
    return {"graph",
            "Check a saved graph, and show it",
            {{.name = "GRAPH", .help = "The graph's file", .value = &graph_, .required = true},
             {"--optimized", "After the passes, as 'tenon run' runs it", &format_.optimized},
             {"--dot", "In Graphviz's language", &format_.dot}}};
  }

  void run(const CommonOptions& options) const override {
    const auto [runtime, device] = start(options);
    const NoGradScope inference;
    const Graph graph = Graph::load(runtime, graph_, {.device = device});
    std::cout << core::escaped(to_string(graph, format_), "\n");
  }

 private:
  std::string graph_;
  GraphTextOptions format_;
};

}  // namespace

std::unique_ptr<Command> make_graph() { return std::make_unique<ShowGraph>(); }

}  // namespace tenon::cli
