// Tracer: captures the ops that a thread calls as a graph, and computes nothing.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "core/thread_state.hpp"
#include "dispatch/call.hpp"
#include "graph/capture/conditions.hpp"
#include "graph/capture/variables.hpp"
#include "graph/ir/graph.hpp"

namespace tenon::graph {

/// What a function does to the gradient of a leaf that it closes over.
struct GradientChange {
  enum class Kind : std::uint8_t { clear, replace, add };

  autograd::Node::Handle leaf;
  Kind kind;
};

/// A function as a graph. Its inputs are the arguments, the parameters and the gradients that it
/// reads. Its outputs are the results, and one for each change of a gradient that needs one.
struct Capture {
  /// Makes constants of the parameters, which nobody else may hold.
  void freeze_parameters();

  Graph graph;
  /// The tensors that it closes over.
  std::vector<Tensor> parameters;
  Variables variables{};
  Conditions conditions{};
  std::vector<autograd::Node::Handle> gradients_read{};
  std::vector<GradientChange> gradients_changed{};
  bool takes_gradients = false;
};

/// What a definition has done that its nodes do not show.
struct Untraced {
  /// It has written into a tensor of its own.
  bool writes = false;
  /// It has written into another, reached into memory, or used a kept tensor on a device.
  bool is_tied_to_device = false;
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

  /// Lets the function close over the placeholders of the capture around this one, as parameters.
  void nest() noexcept { is_nested_ = true; }
  /// Takes over what a nested capture depends on, whose graph is about to run in this one.
  void adopt(const Capture& nested);

  /// Makes a tensor the next input: a placeholder, or a constant.
  void add_argument(const Tensor& tensor);
  /// Makes a tensor the next parameter, if it is none yet. Others follow as they are first used.
  void add_parameter(const Tensor& tensor);
  /// Says that a tensor's elements never change.
  void add_constant(const Tensor& tensor);
  /// The same for those that a call has made of its numbers.
  void add_numbers(const dispatch::Call& call, const TenonArguments& arguments);

  /// Ends the capture. Placeholders that are still held make constants look like parameters.
  Capture finish(dispatch::Tensors&& results);

  /// Ends it too, with the calls so far. The graph is only to be looked at.
  Graph abandon() { return std::move(graph_); }

  /// Traces the definition of an op. Gives false if that is more than calls of other ops.
  bool trace_definition(const dispatch::Call& call, dispatch::Tensors& results);
  [[nodiscard]] const Untraced& untraced() const noexcept { return untraced_; }

  /// Until the result ends, a call on constants is computed at once if it gives views or small
  /// tensors. They are constants too, so the function can read them, but not write into them.
  [[nodiscard]] core::Override<bool> evaluate_constants() { return {evaluates_, true}; }
  /// Whether the function has made the tensor from the host's values, which it still holds.
  [[nodiscard]] bool is_at_hand(const core::TensorState& tensor) const {
    return locals_.contains(tensor.storage) && !written_.contains(tensor.storage);
  }

  /// Whether the nodes so far lead from the placeholder `source` to `result`.
  [[nodiscard]] bool is_computed_from(const Tensor& result, const Tensor& source) const;

  // What the C API hands over. Each fails if a graph cannot hold it.

  void call(const dispatch::Call& call, const TenonArguments& arguments,
            dispatch::Tensors& results);
  Tensor empty(TenonRuntime& runtime, core::DeviceState& device, DType dtype, core::Extents shape);
  void read(const core::TensorState& tensor) const;
  /// Returns whether the write is to be carried out. Without a source, it is through a pointer.
  bool write(core::TensorState& target, core::TensorState* source, bool is_from_host);
  /// For a tensor by which a gradient is taken.
  void differentiate(TenonTensor* variable);
  /// These stand in for the functions of a leaf.
  Tensor gradient_of(autograd::Leaf& leaf);
  void set_gradient(autograd::Leaf& leaf, const Tensor& gradient);
  void accumulate(autograd::Leaf& leaf, const Tensor& gradient);
  /// For a tensor that the function has found to need no gradient.
  void watch_history(const Tensor& tensor) { conditions_.add_history(tensor); }
  void watch(const TenonWatch& watch) { conditions_.add_word(watch); }
  /// For a view that no op makes.
  void view(const core::TensorState& base);

 private:
  /// A definition is opaque once it has done more than call other ops.
  enum class Inside : std::uint8_t { function, definition, opaque_definition };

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

  /// A leaf's gradient as the function has left it so far.
  struct Shadow {
    autograd::Node::Handle leaf;
    /// What the function sees, once it `is_known`, and the same before it was rounded to 16 bits.
    Tensor gradient{};
    Tensor wide{};
    /// The sum of the passes, for as long as the function has done nothing but add.
    Tensor added{};
    bool is_known = false;
    bool replaces = false;
  };

  static constexpr const char* about_pointers =
      "cannot write through a pointer while a function is captured, except to fill a new tensor "
      "before its first use; use copy";

  void join(const core::TensorState& tensor);
  ValueId bind(const Tensor& tensor, const void* key = nullptr);
  void note_use(const core::TensorState& tensor);
  ValueId id_of(TenonTensor* tensor);
  /// The function fails with this; a definition only becomes opaque.
  void object(const char* reason);

  static bool evaluate(const dispatch::Call& call, const TenonArguments& arguments,
                       dispatch::Tensors& results);
  Node node_for(const dispatch::Call& call);
  /// Adds the node, and replaces `results` with placeholders for its outputs.
  void emit(Node node, dispatch::Tensors& results);
  void infer(const dispatch::Call& call, dispatch::Tensors& results);
  void call_and_record(const dispatch::Call& call, Node node, dispatch::Tensors& results);
  void assign(const core::TensorState& target, core::TensorState& source);
  void restore_calls();

  void skip_write(const core::TensorState& target);
  void call_into(const dispatch::Call& call, const TenonArguments& arguments);
  void emit_write(core::TensorState& target, core::TensorState& source);
  [[nodiscard]] core::Storage* base_of(core::Storage* storage) const;
  Shadow& shadow_of(autograd::Leaf& leaf);
  void notice_writes(Shadow& shadow) const;
  void export_gradients(Capture& capture);
  void sort_closed_over(Capture& capture);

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
  Conditions conditions_;
  /// For each value that a tensor stands for, the storage of that.
  std::vector<core::Storage*> storages_;
  /// The placeholders that are views, with the storage of what they view, and the reverse.
  std::unordered_map<const core::Storage*, core::Storage*> bases_;
  std::unordered_multimap<const core::Storage*, core::Storage*> views_;
  std::unordered_set<const core::Storage*> written_;
  /// By the leaves' sequence numbers.
  std::map<std::uint64_t, Shadow> shadows_;
  std::vector<std::pair<autograd::Node::Handle, ValueId>> gradients_read_;
  bool is_nested_ = false;
  bool takes_gradients_ = false;
  bool evaluates_ = false;
  Untraced untraced_;
  Inside inside_ = Inside::function;
};

/// Fails during a capture, for something that would not happen again when the graph runs.
void forbid_in_capture(const char* what, const char* advice);

}  // namespace tenon::graph
