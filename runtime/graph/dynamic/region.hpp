// Region: as many consecutive nodes of a dynamic graph as can be captured, for one set of shapes.
#pragma once

#include "graph/dynamic/nodes.hpp"
#include "graph/function.hpp"

namespace tenon::graph {
namespace dynamic {

class Region {
 public:
  /// Captures from the node at `begin`, for frames with the key of this one.
  Region(const Nodes& graph, std::size_t begin, const Frame& frame);

  /// All that the nodes from `begin` on could see of a frame, if they read no data and no list.
  static Key key_of(std::size_t begin, const Frame& frame);

  /// The position of the first node that it lacks.
  [[nodiscard]] std::size_t end() const noexcept { return end_; }
  /// Adds the values that later nodes need.
  void run(Frame& frame) const;
  /// None if there is nothing to compute.
  [[nodiscard]] const std::optional<Function>& function() const noexcept { return function_; }

  // For a cache.
  [[nodiscard]] std::size_t footprint() const noexcept;
  [[nodiscard]] Validity validity() const {
    return function_ ? function_->validity() : Validity::valid;
  }

 private:
  /// A value as the capture left it. Its tensors are constants, or stand for the function's next
  /// result if they are not defined.
  struct Result {
    Id id;
    Item item;
    bool is_computed;
  };

  dispatch::Tensors trace(const Nodes& graph, const Frame& outer, dispatch::TensorSpan arguments);

  std::size_t end_;
  std::vector<Result> results_;
  std::size_t constant_bytes_ = 0;
  std::optional<Function> function_;
};

}  // namespace dynamic

/// The regions that a run has used, each once, and the nodes that ran between them.
struct RegionLog {
  std::vector<std::pair<std::shared_ptr<const dynamic::Region>, const dynamic::Node*>> parts;
};

}  // namespace tenon::graph
