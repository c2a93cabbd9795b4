// Program: a fused node through which no gradient flows, as work for its device's engine.
#pragma once

#include "dispatch/elementwise.hpp"
#include "graph/graph.hpp"

namespace tenon::graph {

class Program {
 public:
  /// It points into the node.
  explicit Program(const Node& fused);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() = default;

  /// `spares` has for each output a tensor that it may overwrite, or null.
  void run(dispatch::TensorSpan inputs, dispatch::TensorSpan spares,
           dispatch::Tensors& results) const;

 private:
  void add_steps(std::span<const Node> chain, std::span<const ValueId> outputs);
  [[nodiscard]] TenonProgram describe(const dispatch::Borrowed& operands,
                                      dispatch::TensorSpan outputs) const;
  void compute(const dispatch::Borrowed& operands, dispatch::TensorSpan spares,
               dispatch::Tensors& results) const;
  void reduce(const dispatch::Borrowed& operands, dispatch::Tensors& results) const;

  const Graph& body_;
  core::DeviceState& device_;
  /// What the profiler calls it.
  std::string name_;
  /// The program's inputs are the body's, and then these.
  dispatch::Borrowed constants_;
  /// For each of the body's values, the program's.
  std::vector<std::int32_t> numbers_;
  std::optional<dispatch::Steps> steps_;
  /// What the elementwise work gives.
  std::vector<const Value*> outputs_;
  std::vector<std::int32_t> output_numbers_;
  /// Whether it has a cast, whose result is promised to be row-major.
  bool is_row_major_ = false;
  /// The op that follows the elementwise work, if there is one.
  const Node* reduction_ = nullptr;
  dispatch::Choice reducer_{};
  /// Describes the reduction's first input.
  Tensor terms_;
};

}  // namespace tenon::graph
