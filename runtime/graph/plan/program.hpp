// Program: a fused node through which no gradient flows, as work for its device's engine.
#pragma once

#include "dispatch/elementwise.hpp"
#include "graph/ir/graph.hpp"

namespace tenon::graph {

/// Its operands are the node's inputs, and then its own constants.
class Program {
 public:
  /// It points into the node. The input `first` and the first one change places.
  explicit Program(const Node& fused, std::size_t first = 0);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  /// What the profiler calls it.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const dispatch::Borrowed& constants() const noexcept { return constants_; }
  [[nodiscard]] bool reduces() const noexcept { return reduction_ != nullptr; }
  /// Whether it has a cast, whose result is promised to be row-major.
  [[nodiscard]] bool is_row_major() const noexcept { return is_row_major_; }

  /// The layout that eager ops would give its outputs, if that is not row-major.
  [[nodiscard]] std::optional<Strides> strides_for(dispatch::TensorSpan operands) const;

  /// An output may overlap an operand only if it coincides with it, and a reduction's not at all.
  void run(dispatch::TensorSpan operands, dispatch::TensorSpan outputs) const;

  [[nodiscard]] TenonProgram describe(dispatch::TensorSpan operands,
                                      dispatch::TensorSpan outputs) const;

 private:
  void add_steps(std::span<const Node> chain, std::span<const ValueId> outputs);
  /// These give the plugin that has done it all, or if that declined nothing.
  [[nodiscard]] std::string_view compute(dispatch::TensorSpan operands,
                                         dispatch::TensorSpan outputs) const;
  [[nodiscard]] std::string_view reduce(dispatch::TensorSpan operands,
                                        dispatch::TensorSpan outputs) const;

  const Graph& body_;
  core::DeviceState& device_;
  std::string name_;
  dispatch::Borrowed constants_;
  /// For each of the body's values, the program's.
  std::vector<std::int32_t> numbers_;
  std::optional<dispatch::Steps> steps_;
  /// What the elementwise work gives.
  std::vector<std::int32_t> output_numbers_;
  bool is_row_major_ = false;
  /// The op that follows the elementwise work, if there is one.
  const Node* reduction_ = nullptr;
  dispatch::Choice reducer_{};
  /// Describes the reduction's first input.
  Tensor terms_;
};

}  // namespace tenon::graph
