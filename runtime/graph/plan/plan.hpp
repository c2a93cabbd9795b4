// Plan: a schedule that any number of threads can run.
#pragma once

#include "core/fork.hpp"
#include "graph/plan/workspace.hpp"

namespace tenon::graph {

class Plan {
 public:
  /// For an optimised graph, and inputs in the layouts of these. Their elements are not read.
  Plan(std::shared_ptr<const Graph> graph, dispatch::TensorSpan inputs, const Overlaps& overlaps);

  [[nodiscard]] dispatch::Tensors run(dispatch::TensorSpan inputs) const;
  /// About how much memory it takes between runs.
  [[nodiscard]] std::size_t footprint() const;

 private:
  [[nodiscard]] std::unique_ptr<Workspace> take_workspace() const;
  void run_step(const Step& step, Workspace& tensors, bool records) const;
  void run_kernel(const Step& step, const Workspace::Operands& operands, Workspace& tensors) const;
  void run_compiled(const Step& step, dispatch::TensorSpan inputs, dispatch::TensorSpan outputs,
                    Workspace& tensors) const;
  void run_program(const Step& step, dispatch::TensorSpan operands, Workspace& tensors) const;

  std::shared_ptr<const Graph> graph_;
  TenonRuntime& runtime_;
  Schedule schedule_;
  mutable core::ForkSafeMutex mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;
};

}  // namespace tenon::graph
