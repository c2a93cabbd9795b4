// NamedGraph: a function whose inputs, outputs and parameters have names.
#include "graph/named_graph.hpp"

#include <tenon/ops/conversion.hpp>
#include <unordered_set>

#include "autograd/node.hpp"
#include "core/error.hpp"
#include "core/escape.hpp"
#include "core/thread_state.hpp"
#include "dispatch/copy.hpp"
#include "io/safetensors.hpp"
#include "io/text.hpp"

namespace tenon::graph {
namespace {

using namespace core;

constexpr std::size_t longest_name = 1024;

/// Names that share a list in a call, or a line in the graph's text, must differ.
void check_together(std::initializer_list<const Names*> lists, const char* owners) {
  std::unordered_set<std::string_view> seen;
  for (const Names* names : lists) {
    for (const std::string& name : *names) {
      io::require_utf8(name);
      if (name.empty() || name.size() > longest_name || escaped(name) != name) {
        fail(ErrorCode::invalid_argument,
             "{} is not a name: expected 1 to {} bytes without a control character",
             io::quote(name), longest_name);
      }
      if (!seen.insert(name).second) {
        fail(ErrorCode::invalid_argument, "two {} have the name {}", owners, quote(name));
      }
    }
  }
}

/// Gives `count` things a name each. The defaults avoid the names that were given, also in `other`.
void complete(Names& names, std::size_t count, const char* kind, const Names& other) {
  if (names.size() > count) {
    fail(ErrorCode::invalid_argument, "there are {} names for {}s, but the function has {}",
         names.size(), kind, count);
  }
  std::unordered_set<std::string> taken(names.begin(), names.end());
  taken.insert(other.begin(), other.end());
  names.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (!names[i].empty()) continue;
    names[i] = kind + std::to_string(i);
    while (taken.contains(names[i])) names[i] += '_';
  }
}

void check_input(const Value& expected, const TensorState& given) {
  if (given.type() != expected.dtype) {
    fail(ErrorCode::dtype, "it must be {}, not {}; convert it with astype", expected.dtype,
         given.type());
  }
  if (!equal(shape_of(given), expected.shape())) {
    fail(ErrorCode::shape, "it must have the shape {}, which was captured, not {}",
         Shape(expected.shape()), Shape(shape_of(given)));
  }
  if (given.place != expected.device) {
    fail(ErrorCode::invalid_argument, "it must be on {}, not {}; move it with to()",
         expected.device->name(), given.place->name());
  }
}

}  // namespace

void check_names(const Naming& names) {
  if (names.outputs.empty()) fail(ErrorCode::invalid_argument, "a graph needs an output");
  check_together({&names.inputs, &names.parameters}, "inputs or parameters");
  check_together({&names.outputs}, "outputs");
  using io::safetensors::metadata_key;
  if (std::ranges::count(names.parameters, metadata_key) != 0) {
    fail(ErrorCode::invalid_argument,
         "{} is not a name for a parameter: a file keeps it for itself", quote(metadata_key));
  }
}

NamedGraph::NamedGraph(Capture capture, Naming names, std::vector<MetadataItem> metadata)
    : function_(std::move(capture)), names_(std::move(names)), metadata_(std::move(metadata)) {
  for (const std::string& name : names_.inputs) {
    input_positions_.emplace(name, input_positions_.size());
  }
}

std::vector<std::size_t> NamedGraph::leaves() const {
  std::vector<std::size_t> positions;
  std::unordered_set<const History*> seen;
  for (std::size_t i = 0; i < parameters().size(); ++i) {
    const Origin& origin = state(parameters()[i]).origin;
    if (origin.history.get() == nullptr ||
        (autograd::Node::of(origin).op() == nullptr && seen.insert(origin.history.get()).second)) {
      positions.push_back(i);
    }
  }
  return positions;
}

dispatch::Tensors NamedGraph::run(std::span<const TenonNamedTensor> inputs) const {
  dispatch::Borrowed arguments(names_.inputs.size());
  for (const TenonNamedTensor& input : inputs) {
    const std::string_view name = required_text(input.name, "an input's name");
    const auto position = input_positions_.find(name);
    if (position == input_positions_.end()) {
      fail(ErrorCode::not_found, "the graph has no input {}{}", io::quote(name),
           arguments.empty() ? "; it takes none" : suggest(name, names_.inputs));
    }
    try {
      const TensorState& tensor = checked_tensor(input.tensor, "it");
      dispatch::check_runtime(tensor, graph().runtime->raw());
      check_input(graph().values[graph().inputs[position->second]], tensor);
      if (std::exchange(arguments[position->second], input.tensor) != nullptr) {
        fail(ErrorCode::invalid_argument, "it is given twice");
      }
    } catch (const Error& error) {
      rethrow_about("the input " + quote(name), error);
    }
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] != nullptr) continue;
    const Value& value = graph().values[graph().inputs[i]];
    fail(ErrorCode::invalid_argument, "the input {} is missing: {} of shape {}",
         quote(names_.inputs[i]), value.dtype, Shape(value.shape()));
  }
  dispatch::Tensors outputs = function_.run(dispatch::span_of(arguments));
  for (Tensor& output : outputs) output = contiguous(output);
  return outputs;
}

Graph NamedGraph::optimized() const {
  dispatch::Borrowed inputs(names_.inputs.size());
  for (const Tensor& parameter : parameters()) inputs.push_back(parameter.raw());
  const auto inside = enter_op();
  return optimize(graph(), needs_of(dispatch::span_of(inputs)));
}

Capture capture_named(const TenonFunctionCall& call, dispatch::TensorSpan given, Naming& names) {
  std::unordered_map<const TenonTensor*, std::string_view> seen;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const std::string& name = names.parameters[i];
    checked_tensor(given[i], ("the parameter " + io::quote(name)).c_str());
    if (const auto [first, is_new] = seen.emplace(given[i], name); !is_new) {
      fail(ErrorCode::invalid_argument, "the parameters {} and {} are one tensor; name it once",
           io::quote(first->second), io::quote(name));
    }
  }
  const Override recording(thread_state.grad_enabled, true);
  Capture result = capture(call, given);
  if (!result.gradients_read.empty() || !result.gradients_changed.empty()) {
    fail(ErrorCode::capture,
         "a graph cannot use the gradients that leaves keep; use grad, and return what it gives");
  }
  const std::size_t parameters = result.parameters.size();
  complete(names.inputs, result.graph.inputs.size() - parameters, "input", names.parameters);
  complete(names.parameters, parameters, "parameter", names.inputs);
  complete(names.outputs, result.graph.outputs.size(), "output", {});
  check_names(names);
  return result;
}

}  // namespace tenon::graph
