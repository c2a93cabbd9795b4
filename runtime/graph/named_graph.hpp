// NamedGraph: a function whose inputs, outputs and parameters have names.
#pragma once

#include <tenon/c/graph.h>

#include <tenon/files.hpp>
#include <unordered_map>

#include "core/names.hpp"
#include "graph/function.hpp"

namespace tenon::graph {

struct Naming {
  core::Names inputs;
  core::Names outputs;
  core::Names parameters;
};

/// A malformed or repeated name is an error.
void check_names(const Naming& names);

class NamedGraph {
 public:
  /// `names` has one for everything, and has been checked.
  NamedGraph(Capture capture, Naming names, std::vector<MetadataItem> metadata);
  NamedGraph(const NamedGraph&) = delete;
  NamedGraph& operator=(const NamedGraph&) = delete;
  ~NamedGraph() = default;

  /// Its inputs are those with names, and then the parameters.
  [[nodiscard]] const Graph& graph() const noexcept { return function_.graph(); }
  [[nodiscard]] const std::vector<Tensor>& parameters() const noexcept {
    return function_.parameters();
  }
  [[nodiscard]] const Naming& names() const noexcept { return names_; }
  /// What its file had beside the graph, which is saved again.
  [[nodiscard]] const std::vector<MetadataItem>& metadata() const noexcept { return metadata_; }
  /// The positions of the parameters that do not pass their gradients on to another tensor.
  [[nodiscard]] std::vector<std::size_t> leaves() const;

  /// Checks the names and forms of the inputs first.
  [[nodiscard]] dispatch::Tensors run(std::span<const TenonNamedTensor> inputs) const;

  /// The graph that `run` would use now, on inputs that need no gradient.
  [[nodiscard]] Graph optimized() const;

 private:
  Function function_;
  Naming names_;
  std::vector<MetadataItem> metadata_;
  /// The keys point into `names_`.
  std::unordered_map<std::string_view, std::size_t> input_positions_;
};

/// Captures a call so that it can be trained, and completes `names`, whose parameters are `given`.
Capture capture_named(const TenonFunctionCall& call, dispatch::TensorSpan given, Naming& names);

}  // namespace tenon::graph
