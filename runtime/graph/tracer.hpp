// Tracer: captures the ops that a thread calls as a graph, and computes nothing.
#pragma once

#include <unordered_map>

#include "dispatch/call.hpp"
#include "graph/graph.hpp"
#include "graph/variables.hpp"

namespace tenon::graph {

/// A function as a graph, whose inputs are its arguments and then its parameters.
struct Capture {
  Graph graph;
  /// The tensors that it closes over.
  std::vector<Tensor> parameters;
  Variables variables{};
};

/// From its construction until `finish`, the C API hands it all that the thread does with tensors.
/// Ops then give placeholders, on which gradients are recorded as usual, so a backward pass is
/// captured like any other code.
class Tracer {
 public:
  /// Making more than `most_values` is an error. Those inside definitions count too.
  explicit Tracer(std::size_t most_values = absent) noexcept;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Makes a tensor the next input: a placeholder, or one that `add_constant` has had.
  void add_argument(const Tensor& tensor);
  /// Makes a tensor the next parameter, if it is none yet. Others follow as they are first used.
  void add_parameter(const Tensor& tensor);
  /// Says that a tensor's elements never change.
  void add_constant(const Tensor& tensor);
  /// The same for those that a call has made of its numbers.
  void add_numbers(const dispatch::Call& call, const TenonArguments& arguments);

  /// Ends the capture. Placeholders that are still held make constants look like parameters.
  Capture finish(dispatch::Tensors&& results);

  /// Traces the definition of an op. Gives false if that is more than calls of other ops.
  bool trace_definition(const dispatch::Call& call, dispatch::Tensors& results);

  // What the C API hands over. Each fails if a graph cannot hold it.

  void call(const dispatch::Call& call, const TenonArguments& arguments,
            dispatch::Tensors& results);
  Tensor empty(TenonRuntime& runtime, core::DeviceState& device, DType dtype, core::Extents shape);
  void read(const core::TensorState& tensor) const;
  /// Returns whether the write is to be carried out. Without a source, it is through a pointer.
  bool write(const core::TensorState& target, core::TensorState* source, bool is_from_host);
  /// For a tensor by which a gradient is taken.
  void differentiate(TenonTensor* variable);
  /// For a view that no op makes.
  void view(const core::TensorState& base);

 private:
  /// A definition is spoilt once it has done more than call other ops.
  enum class Inside : std::uint8_t { function, definition, spoilt_definition };

  /// A tensor with elements, made during the capture.
  struct Local {
    Tensor tensor;
    bool is_constant = false;
    /// Once an op has used it, a hash of its bytes, which a pointer could still change.
    std::optional<std::size_t> used_as{};
  };
  struct Binding {
    Tensor tensor;
    ValueId id;
  };
  /// A call whose definition was traced in its place, so that gradients could flow.
  struct Expansion {
    std::size_t begin;
    std::size_t end;
    Node call;
  };

  static constexpr const char* about_writing =
      "cannot write in place while a function is captured; use the form that returns a new tensor, "
      "such as `x = x + y` or slice_update, and return that";

  void join(const core::TensorState& tensor);
  ValueId bind(const Tensor& tensor);
  void note_use(const core::TensorState& tensor);
  ValueId id_of(TenonTensor* tensor);
  /// The function fails with this; a definition is only spoilt.
  void object(const char* reason);

  Node node_for(const dispatch::Call& call);
  /// Adds the node, and replaces `results` with placeholders for its outputs.
  void emit(Node node, dispatch::Tensors& results);
  void infer(const dispatch::Call& call, dispatch::Tensors& results);
  void call_and_record(const dispatch::Call& call, Node node, dispatch::Tensors& results);
  void assign(const core::TensorState& target, core::TensorState& source);
  void restore_calls();

  Tracer* outer_;
  std::size_t most_values_;
  Graph graph_;
  /// Placeholders by their storage, since recording makes aliases, and other tensors by themselves.
  std::unordered_map<const void*, Binding> bindings_;
  std::unordered_map<const core::Storage*, Local> locals_;
  /// The values that are tensors with elements, and whether each is sure to be a parameter.
  std::vector<std::pair<ValueId, bool>> closed_over_;
  std::vector<Expansion> expansions_;
  Variables variables_;
  Inside inside_ = Inside::function;
};

/// Fails during a capture, for something that would not happen again when the graph runs.
void forbid_in_capture(const char* what, const char* advice);

}  // namespace tenon::graph
