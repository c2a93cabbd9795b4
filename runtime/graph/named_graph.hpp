// NamedGraph: a function whose inputs, outputs and parameters have names.
#pragma once

#include "graph/function.hpp"
#include "graph/interface.hpp"
#include "graph/printing/graphs.hpp"

namespace tenon::graph {

/// A malformed or repeated name is an error.
void check_names(const Naming& names);

class NamedGraph final : public TenonGraph {
 public:
  /// `names` has one for everything, and has been checked.
  NamedGraph(Capture capture, Naming names, std::vector<MetadataItem> metadata = {},
             std::vector<std::string> paths = {});

  /// Its inputs are those with names, and then the parameters.
  [[nodiscard]] const Graph& graph() const noexcept { return function_.graph(); }
  [[nodiscard]] const std::vector<Tensor>& parameters() const noexcept {
    return function_.parameters();
  }
  [[nodiscard]] const Naming& names() const noexcept { return names_; }

  [[nodiscard]] dispatch::Tensors run(Given inputs) const override;
  void save(const std::string& path) const override;
  [[nodiscard]] Listing list() const override;
  [[nodiscard]] Listing list_optimized(Given inputs) const override;

 private:
  Function function_;
  Naming names_;
};

/// Captures a call so that it can be trained, and completes `names`, whose parameters are `given`.
Capture capture_named(const TenonFunctionCall& call, dispatch::TensorSpan given, Naming& names);

}  // namespace tenon::graph
