// CompiledPart: some nodes of a graph, and what a plugin's compiler has made of them.
#pragma once

#include "graph/ir/graph_view.hpp"

namespace tenon::graph {

class CompiledPart {
 public:
  /// Has the compiler do its work, and fails if that does.
  CompiledPart(Graph body, const dispatch::CompilerRecord& compiler);

  [[nodiscard]] const Graph& body() const noexcept { return body_; }
  [[nodiscard]] std::string_view plugin() const noexcept { return plugin_; }
  /// Those in which it fills an output, or null for row-major.
  [[nodiscard]] const std::int64_t* strides_of(std::size_t output) const noexcept {
    return made_.output_strides != nullptr ? made_.output_strides[output] : nullptr;
  }
  [[nodiscard]] std::size_t footprint() const { return body_.footprint() + made_.bytes; }

  /// An op with nothing but a name, as in "xnnpack(conv2d, clip)", for the frames of its calls.
  [[nodiscard]] const TenonOp& op() const noexcept { return op_; }
  /// Returns false if it declines.
  [[nodiscard]] bool run(TenonCall& call) const;

 private:
  void check_strides() const;

  /// It comes first, as it holds the runtime, and so the compiler's own state.
  Graph body_;
  GraphView view_;
  std::string_view plugin_;
  std::string name_;
  TenonOp op_ = detail::sized<TenonOp>();
  TenonCompiledPart made_ = detail::sized<TenonCompiledPart>();
  std::unique_ptr<TenonCompiledPart, void (*)(TenonCompiledPart*)> owner_;
};

}  // namespace tenon::graph
