// Named graphs in the C ABI.
#include <filesystem>

#include "core/error.hpp"
#include "core/escape.hpp"
#include "core/floating_point.hpp"
#include "graph/file/file.hpp"
#include "graph/format/imported.hpp"

using namespace tenon;
using namespace tenon::core;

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

/// A call that loads a graph.
class Loader {
 public:
  Loader(TenonRuntime* runtime, const TenonGraphLoadOptions* options)
      : runtime_(Runtime::share(&required(runtime, "runtime"))),
        options_(options != nullptr ? read_sized(options, "options") : TenonGraphLoadOptions{}),
        device_(runtime->device(options_.device)) {
    if (options_.weights < 0 || options_.weights > TENON_WEIGHTS_CONSTANT) {
      fail(ErrorCode::invalid_argument, "{} is no choice of weights", options_.weights);
    }
  }

  /// Gives null unless a format claims the path or the bytes.
  template <class Origin>
  [[nodiscard]] TenonGraph* by_format(const Origin& origin) const {
    const TenonSource source(origin, {runtime_, device_.name(), maps()});
    const dispatch::FormatRecord* format = graph::format_of(runtime_, source);
    if (format == nullptr) return nullptr;
    const TenonLoad load{sizeof(load),         runtime_.raw(),   &source,
                         device_.name().raw(), trains() ? 1 : 0, maps() ? 1 : 0};
    return graph::import_model(*format, load).release();
  }

  [[nodiscard]] TenonGraph* graph_file(const std::string& path) const {
    auto [capture, names, metadata, paths] = graph::file::load(runtime_, path, device_, maps());
    if (options_.weights == TENON_WEIGHTS_CONSTANT || maps()) {
      capture.freeze_parameters();
      names.parameters.clear();
    }
    for (const Tensor& parameter : capture.parameters) {
      if (trains() && dtypes::inexact.contains(parameter.dtype()) && !parameter.requires_grad()) {
        parameter.set_requires_grad(true);
      }
    }
    return new graph::NamedGraph(std::move(capture), std::move(names), std::move(metadata),
                                 std::move(paths));
  }

 private:
  [[nodiscard]] bool trains() const { return options_.weights == TENON_WEIGHTS_TRAINABLE; }
  [[nodiscard]] bool maps() const { return options_.map != 0 && !trains(); }

  Runtime runtime_;
  TenonGraphLoadOptions options_;
  DeviceState& device_;
};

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
    *result = new graph::NamedGraph(std::move(capture), std::move(names));
  });
}

TenonError* tenon_graph_load(TenonRuntime* runtime, const char* path,
                             const TenonGraphLoadOptions* options, TenonGraph** result) {
  return guard_file(path, [&] {
    required(result, "result");
    const Loader loader(runtime, options);
    std::error_code unknown;
    const bool is_folder = std::filesystem::is_directory(path, unknown);
    TenonGraph* const model = is_folder ? nullptr : loader.by_format(std::string(path));
    *result = model != nullptr ? model : loader.graph_file(path);
  });
}

TenonError* tenon_graph_load_bytes(TenonRuntime* runtime, const void* bytes, size_t count,
                                   const TenonGraphLoadOptions* options, TenonGraph** result) {
  return guard_file("the model in memory", [&] {
    required(result, "result");
    TenonGraph* const model =
        Loader(runtime, options)
            .by_format(required_array(static_cast<const std::byte*>(bytes), count, "bytes"));
    if (model == nullptr) fail(ErrorCode::unsupported, "a graph file is loaded by its path");
    *result = model;
  });
}

void tenon_graph_retain(TenonGraph* graph) {
  if (graph != nullptr) graph->references.add();
}

void tenon_graph_release(TenonGraph* graph) {
  if (graph != nullptr && graph->references.drop()) delete graph;
}

TenonError* tenon_graph_save(const TenonGraph* graph, const char* path) {
  return guard_file(path, [&] { required(graph, "graph").save(path); });
}

const TenonGraphContents* tenon_graph_contents(const TenonGraph* graph) {
  static constexpr auto none = detail::sized<TenonGraphContents>();
  return graph != nullptr ? &graph->contents() : &none;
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
  return tenon_graph_format_for(graph, flags, nullptr, 0, result);
}

TenonError* tenon_graph_format_for(const TenonGraph* graph, uint64_t flags,
                                   const TenonNamedTensor* inputs, size_t input_count,
                                   char** result) {
  return guard([&] {
    required(result, "result");
    const TenonGraph& named = required(graph, "graph");
    if ((flags & ~std::uint64_t{TENON_GRAPH_OPTIMIZED | TENON_GRAPH_DOT}) != 0) {
      fail(ErrorCode::invalid_argument, "the flags {} hold one that is unknown", flags);
    }
    graph::forbid_in_capture("show a graph", "do that outside the function");
    const FloatingPointScope floating_point;
    const graph::Listing listing =
        (flags & TENON_GRAPH_OPTIMIZED) != 0
            ? named.list_optimized(required_array(inputs, input_count, "inputs"))
            : named.list();
    *result = export_text((flags & TENON_GRAPH_DOT) != 0 ? to_dot(listing) : to_text(listing));
  });
}
