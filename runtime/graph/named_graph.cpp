// NamedGraph: a function whose inputs, outputs and parameters have names.
#include "graph/named_graph.hpp"

#include <tenon/ops/conversion.hpp>
#include <unordered_set>

#include "core/error.hpp"
#include "core/escape.hpp"
#include "core/thread_state.hpp"
#include "graph/file/file.hpp"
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

std::vector<GraphPort> ports_of(const Graph& graph, const Names& names,
                                const std::vector<ValueId>& ids) {
  std::vector<GraphPort> ports;
  ports.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i)
    ports.push_back(port_of(graph.values[ids[i]], names[i]));
  return ports;
}

Interface interface_of(const Capture& capture, const Naming& names,
                       std::vector<MetadataItem> metadata, std::vector<std::string> paths) {
  Interface interface{.inputs = ports_of(capture.graph, names.inputs, capture.graph.inputs),
                      .outputs = ports_of(capture.graph, names.outputs, capture.graph.outputs),
                      .metadata = std::move(metadata),
                      .paths = std::move(paths)};
  for (std::size_t i = 0; i < capture.parameters.size(); ++i) {
    interface.parameters.push_back({names.parameters[i], capture.parameters[i]});
  }
  return interface;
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

NamedGraph::NamedGraph(Capture capture, Naming names, std::vector<MetadataItem> metadata,
                       std::vector<std::string> paths)
    : TenonGraph(*capture.graph.runtime,
                 interface_of(capture, names, std::move(metadata), std::move(paths))),
      function_(std::move(capture)),
      names_(std::move(names)) {}

dispatch::Tensors NamedGraph::run(Given inputs) const {
  dispatch::Tensors outputs = function_.run(dispatch::span_of(arrange(inputs)));
  for (Tensor& output : outputs) output = contiguous(output);
  return outputs;
}

void NamedGraph::save(const std::string& path) const { file::save(*this, path); }

Listing NamedGraph::list() const {
  Listing listing;
  add_graph(listing, graph(), names_);
  return listing;
}

Listing NamedGraph::list_optimized(Given /*inputs*/) const {
  Listing listing;
  add_graph(listing, function_.optimized(), names_);
  return listing;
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
