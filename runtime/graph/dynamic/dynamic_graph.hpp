// A graph without sizes: how it is built, and how a run goes from region to region.
#pragma once

#include "graph/dynamic/region.hpp"

struct TenonDynamicGraph {
 public:
  using Id = tenon::graph::dynamic::Id;

  TenonDynamicGraph(tenon::Runtime runtime, tenon::core::DeviceState& device)
      : runtime_(std::move(runtime)), device_(device) {}

  Id add_input();
  Id add_tensor(const tenon::Tensor& tensor);
  Id add_node(const TenonNode& given);
  void finish(std::span<const Id> outputs);

  [[nodiscard]] const tenon::graph::dynamic::Nodes& nodes() const;
  /// An output may be an input, a constant or another output.
  [[nodiscard]] tenon::Items run(tenon::Items inputs) const;

 private:
  Id add_values(std::size_t count);
  void check_known(std::span<const Id> ids) const;
  bool fold(const tenon::graph::dynamic::Node& node);
  [[nodiscard]] tenon::Tensor as_constant(const tenon::Tensor& tensor) const;
  void run_regions(tenon::graph::dynamic::Frame& frame) const;

  tenon::Runtime runtime_;
  tenon::core::DeviceState& device_;
  tenon::graph::dynamic::Nodes graph_;
  bool is_finished_ = false;
  mutable tenon::graph::Cache<tenon::graph::dynamic::Region> regions_{
      tenon::graph::function_limits};
};
