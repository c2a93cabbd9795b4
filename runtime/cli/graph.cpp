// `tenon graph`: shows a model, as text or for Graphviz.
#include <iostream>
#include <tenon/gradient.hpp>

#include "core/escape.hpp"
#include "inputs.hpp"

namespace tenon::cli {
namespace {

class ShowGraph final : public Command {
 public:
  Syntax syntax() override {
    return {"graph",
            "Check a graph file or another model, and show it",
            {{.name = "MODEL", .help = "The model's file", .value = &graph_, .required = true},
             {"--optimized", "After the passes, as 'tenon run' runs it", &format_.optimized},
             {"--dot", "In Graphviz's language", &format_.dot},
             inputs_.files(),
             inputs_.shapes()}};
  }

  void run(const CommonOptions& options) const override {
    inputs_.check();
    const Started started = start(options);
    const NoGradScope inference;
    const Graph graph = Graph::load(started.runtime, graph_, {.device = started.device});
    GraphTextOptions format = format_;
    if (format.optimized && inputs_.are_given())
      format.inputs = inputs_.read_or_draw(started, graph);
    std::cout << core::escaped(to_string(graph, format), "\n");
  }

 private:
  std::string graph_;
  GraphTextOptions format_;
  ModelInputs inputs_;
};

}  // namespace

std::unique_ptr<Command> make_graph() { return std::make_unique<ShowGraph>(); }

}  // namespace tenon::cli
