// Named graphs in the C ABI.
#include "core/error.hpp"
#include "core/escape.hpp"
#include "core/floating_point.hpp"
#include "graph/file/file.hpp"
#include "graph/printing.hpp"

using namespace tenon;
using namespace tenon::core;

struct TenonGraph : graph::NamedGraph {
  TenonGraph(graph::Capture capture, graph::Naming naming, std::vector<MetadataItem> items = {})
      : NamedGraph(std::move(capture), std::move(naming), std::move(items)),
        inputs(ports(names().inputs, graph().inputs)),
        outputs(ports(names().outputs, graph().outputs)),
        tensors(parameters().size()) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      tensors[i] = {names().parameters[i].c_str(), parameters()[i].raw()};
    }
    for (const std::size_t position : leaves()) leaf_tensors.push_back(tensors[position]);
    contents = {sizeof(contents), inputs.data(),       inputs.size(),
                outputs.data(),   outputs.size(),      tensors.data(),
                tensors.size(),   leaf_tensors.data(), leaf_tensors.size()};
  }

  [[nodiscard]] std::vector<TenonGraphPort> ports(const Names& own_names,
                                                  const std::vector<graph::ValueId>& ids) const {
    std::vector<TenonGraphPort> result(own_names.size());
    for (std::size_t i = 0; i < result.size(); ++i) {
      const graph::Value& value = graph().values[ids[i]];
      result[i] = {own_names[i].c_str(), static_cast<TenonDType>(value.dtype),
                   static_cast<std::int32_t>(value.sizes.size()), value.sizes.data(),
                   value.device->name().raw()};
    }
    return result;
  }

  References references;
  std::vector<TenonGraphPort> inputs;
  std::vector<TenonGraphPort> outputs;
  std::vector<TenonNamedTensor> tensors;
  std::vector<TenonNamedTensor> leaf_tensors;
  TenonGraphContents contents{};
};

namespace {

Names to_names(const char* const* names, std::size_t count, const char* what) {
  Names result;
  for (const char* name : required_array(names, count, what)) {
    result.emplace_back(name != nullptr ? name : "");
  }
  return result;
}

/// Runs the body of a C function that is given a path.
template <class Body>
TenonError* guard_file(const char* path, const Body& body) {
  return guard([&] {
    if (required_text(path, "the file's path").empty()) {
      fail(ErrorCode::invalid_argument, "the file's path is empty");
    }
    graph::forbid_in_capture("load or save a graph", "do that outside the function");
    const FloatingPointScope floating_point;
    about(escaped(path), body);
  });
}

}  // namespace

TenonError* tenon_graph_capture(const TenonFunctionCall* call, const TenonCaptureOptions* options,
                                TenonGraph** result) {
  return guard([&] {
    required(result, "result");
    const auto given = options != nullptr ? read_sized(options, "options") : TenonCaptureOptions{};
    graph::Naming names{to_names(given.inputs, given.input_count, "the inputs' names"),
                        to_names(given.outputs, given.output_count, "the outputs' names"),
                        {}};
    dispatch::Borrowed parameters;
    for (const auto& [name, tensor] :
         required_array(given.parameters, given.parameter_count, "the parameters")) {
      names.parameters.emplace_back(name != nullptr ? name : "");
      parameters.push_back(tensor);
    }
    graph::Capture capture =
        graph::capture_named(read_sized(call, "call"), dispatch::span_of(parameters), names);
    *result = new TenonGraph(std::move(capture), std::move(names));
  });
}

TenonError* tenon_graph_load(TenonRuntime* runtime, const char* path,
                             const TenonGraphLoadOptions* options, TenonGraph** result) {
  return guard_file(path, [&] {
    required(result, "result");
    const auto given =
        options != nullptr ? read_sized(options, "options") : TenonGraphLoadOptions{};
    DeviceState& place = required(runtime, "runtime").device(given.device);
    auto [capture, names, metadata] =
        graph::file::load(Runtime::share(runtime), path, place, given.map != 0);
    if (given.frozen != 0 || given.map != 0) {
      capture.freeze_parameters();
      names.parameters.clear();
    }
    *result = new TenonGraph(std::move(capture), std::move(names), std::move(metadata));
  });
}

void tenon_graph_retain(TenonGraph* graph) {
  if (graph != nullptr) graph->references.add();
}

void tenon_graph_release(TenonGraph* graph) {
  if (graph != nullptr && graph->references.drop()) delete graph;
}

TenonError* tenon_graph_save(const TenonGraph* graph, const char* path) {
  return guard_file(path, [&] { graph::file::save(required(graph, "graph"), path); });
}

const TenonGraphContents* tenon_graph_contents(const TenonGraph* graph) {
  static constexpr auto none = detail::sized<TenonGraphContents>();
  return graph != nullptr ? &graph->contents : &none;
}

TenonError* tenon_graph_run(const TenonGraph* graph, const TenonNamedTensor* inputs,
                            size_t input_count, TenonTensorList* results) {
  return guard([&] {
    required(results, "results");
    *results = graph::export_list(
        required(graph, "graph").run(required_array(inputs, input_count, "inputs")));
  });
}

TenonError* tenon_graph_format(const TenonGraph* graph, uint64_t flags, char** result) {
  return guard([&] {
    required(result, "result");
    const TenonGraph& named = required(graph, "graph");
    if ((flags & ~std::uint64_t{TENON_GRAPH_OPTIMIZED | TENON_GRAPH_DOT}) != 0) {
      fail(ErrorCode::invalid_argument, "the flags {} hold one that is unknown", flags);
    }
    graph::forbid_in_capture("show a graph", "do that outside the function");
    const FloatingPointScope floating_point;
    const auto write = (flags & TENON_GRAPH_DOT) != 0 ? graph::to_dot : graph::to_text;
    *result =
        export_text((flags & TENON_GRAPH_OPTIMIZED) != 0 ? write(named.optimized(), named.names())
                                                         : write(named.graph(), named.names()));
  });
}
