// Graphs with named inputs, outputs and parameters, which can be saved, loaded, run and shown.
//
// What builds a list is a template only so that hosts without graphs do not pay to compile it.
// Its template parameters are no part of the API: leave them out.
#pragma once

#include <tenon/c/graph.h>

#include <tenon/detail/function_call.hpp>
#include <tenon/files.hpp>

namespace tenon {

/// An input or an output of a graph.
struct GraphPort {
  std::string name;
  DType dtype{};
  /// -1 stands for any size.
  Shape shape{};
  Device device = Cpu{};
  /// One for each axis, such as "batch". It may be empty.
  std::vector<std::string> axis_names{};
  /// Whether the model leaves these open, so that `shape` or `dtype` says nothing.
  bool any_rank = false;
  bool any_dtype = false;
};

/// Names, in order. What has none, or an empty one, is "input0", "output0", "parameter0" and so on.
struct CaptureOptions {
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  /// Tensors that the function closes over. Any others follow them.
  std::vector<NamedTensor> parameters{};
};

struct GraphLoadOptions {
  /// Where all of it goes: by default the config's.
  std::optional<Device> device{};
  /// With true, the weights are `parameters()` that need gradients. With false they are constants,
  /// which run faster. By default a graph file's are as saved, and another format's are constants.
  std::optional<bool> trainable{};
  /// Unless the weights are trainable: makes them constants, and maps them as in LoadOptions.
  bool map = false;
};

struct GraphTextOptions {
  /// After the passes, as it would run in this thread's mode on inputs that need no gradient.
  bool optimized = false;
  /// In Graphviz's language.
  bool dot = false;
  /// A model without sizes runs on these to be optimised: by default zeros, with open sizes of 1.
  std::vector<NamedTensor> inputs{};
};

namespace detail {

template <class Named>
Array<TenonNamedTensor> raw_named(const std::vector<Named>& tensors) {
  return {tensors, [](const Named& named) {
            return TenonNamedTensor{whole_text(named.name), named.tensor.raw()};
          }};
}

inline TenonGraphLoadOptions raw_options(const GraphLoadOptions& options) {
  const int chosen = options.trainable == true ? TENON_WEIGHTS_TRAINABLE : TENON_WEIGHTS_CONSTANT;
  return {sizeof(TenonGraphLoadOptions), options.device ? &options.device->raw() : nullptr,
          options.trainable ? chosen : 0, options.map ? 1 : 0};
}

}  // namespace detail

/// A captured function or a loaded model. Copies share it, and any number of threads may run it.
class Graph {
 public:
  /// Reads and checks a graph file, or a file of a plugin's format, such as ONNX.
  static Graph load(const Runtime& runtime, const std::string& path,
                    const GraphLoadOptions& options = {}) {
    const TenonGraphLoadOptions raw = detail::raw_options(options);
    return adopt(
        detail::result_of<tenon_graph_load>(runtime.raw(), detail::whole_text(path), &raw));
  }
  /// The same for the bytes of a file of a plugin's format, which are not needed afterwards.
  static Graph load(const Runtime& runtime, std::span<const std::byte> bytes,
                    const GraphLoadOptions& options = {}) {
    const TenonGraphLoadOptions raw = detail::raw_options(options);
    return adopt(
        detail::result_of<tenon_graph_load_bytes>(runtime.raw(), bytes.data(), bytes.size(), &raw));
  }
  /// Takes over a reference from the C ABI.
  static Graph adopt(TenonGraph* graph) noexcept { return Graph(graph); }
  /// The C handle, borrowed.
  [[nodiscard]] TenonGraph* raw() const noexcept { return handle_.get(); }

  /// Saves it with its parameters' present values, atomically: in the format from which it was
  /// loaded, or else as a graph file.
  void save(const std::string& path) const {
    check(tenon_graph_save(raw(), detail::whole_text(path)));
  }

  /// What `run` takes, in the order of the captured function's arguments.
  template <class Port = GraphPort>
  [[nodiscard]] std::vector<Port> inputs() const {
    return ports<Port>(contents().inputs, contents().input_details, contents().input_count);
  }
  /// What it gives, in order.
  template <class Port = GraphPort>
  [[nodiscard]] std::vector<Port> outputs() const {
    return ports<Port>(contents().outputs, contents().output_details, contents().output_count);
  }
  /// The files from which it was loaded.
  template <class Path = std::string>
  [[nodiscard]] std::vector<Path> paths() const {
    return {contents().paths, contents().paths + contents().path_count};
  }
  /// The texts that its file had beside it.
  template <class Item = MetadataItem>
  [[nodiscard]] std::vector<Item> metadata() const {
    std::vector<Item> items(contents().metadata_count);
    for (std::size_t i = 0; i < items.size(); ++i) {
      items[i] = {contents().metadata[i].key, contents().metadata[i].value};
    }
    return items;
  }

  /// The tensors that each run reads. Write into them to change it.
  template <class List = NamedTensors>
  [[nodiscard]] List parameters() const {
    return named<List>(contents().parameters, contents().parameter_count);
  }
  /// The parameters to train, whose `grad` is filled by `backward`: all but those that pass their
  /// gradients on, as a tied weight that is the transpose of another does.
  template <class List = NamedTensors>
  [[nodiscard]] List leaves() const {
    return named<List>(contents().leaves, contents().leaf_count);
  }

  /// `graph.run({{"x", x}}).at("y")`. Gradients flow through it, to inputs and parameters.
  template <class List = NamedTensors>
  [[nodiscard]] List run(const std::vector<typename List::value_type>& inputs) const {
    const auto given = detail::raw_named(inputs);
    TenonTensorList list = detail::result_of<tenon_graph_run>(raw(), given.data(), given.size());
    const detail::Owner owner(&list, tenon_tensor_list_release);
    List result;
    result.resize(list.count);
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] = {contents().outputs[i].name, Tensor::share(list.tensors[i])};
    }
    return result;
  }

 private:
  explicit Graph(TenonGraph* graph) noexcept : handle_(graph) {}

  [[nodiscard]] const TenonGraphContents& contents() const { return *tenon_graph_contents(raw()); }

  template <class List>
  static List named(const TenonNamedTensor* tensors, std::size_t count) {
    List result;
    result.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      result[i] = {tensors[i].name, Tensor::share(tensors[i].tensor)};
    }
    return result;
  }

  template <class Port>
  static std::vector<Port> ports(const TenonGraphPort* raw_ports, const TenonPortDetails* details,
                                 std::size_t count) {
    std::vector<Port> result(count);
    for (std::size_t i = 0; i < count; ++i) {
      const auto& [name, dtype, rank, shape, device] = raw_ports[i];
      result[i] = {name, DType{dtype}, std::span(shape, static_cast<std::size_t>(rank)),
                   Device(device)};
      result[i].axis_names.assign(details->axis_names, details->axis_names + rank);
      result[i].any_rank = (details->flags & TENON_PORT_ANY_RANK) != 0;
      result[i].any_dtype = (details->flags & TENON_PORT_ANY_DTYPE) != 0;
      details = reinterpret_cast<const TenonPortDetails*>(
          reinterpret_cast<const std::byte*>(details) + details->size);
    }
    return result;
  }

  detail::Handle<TenonGraph, tenon_graph_retain, tenon_graph_release> handle_;
};

/// Captures `function` as `compile` does, for these arguments' shapes, dtypes and devices. The
/// recording of gradients is switched on meanwhile, so the graph can be trained.
///
///     tenon::capture(layer, {.inputs = {"x"}, .outputs = {"y"}, .parameters = {{"w", w}}}, x)
template <class Function, detail::TensorOrList... Arguments>
Graph capture(Function function, const CaptureOptions& options, const Arguments&... arguments) {
  detail::FunctionCall call(function, arguments...);
  const TenonFunctionCall raw_call = call.raw();
  const detail::Array<const char*> inputs(options.inputs, detail::whole_text);
  const detail::Array<const char*> outputs(options.outputs, detail::whole_text);
  const auto parameters = detail::raw_named(options.parameters);
  const TenonCaptureOptions names{sizeof(names),    inputs.data(),  inputs.size(),
                                  outputs.data(),   outputs.size(), parameters.data(),
                                  parameters.size()};
  return Graph::adopt(detail::result_of<tenon_graph_capture>(&raw_call, &names));
}

/// One line for each op, or with `dot` a drawing. Its form may change between releases.
inline std::string to_string(const Graph& graph, const GraphTextOptions& options = {}) {
  std::uint64_t flags = 0;
  if (options.optimized) flags |= TENON_GRAPH_OPTIMIZED;
  if (options.dot) flags |= TENON_GRAPH_DOT;
  const auto inputs = detail::raw_named(options.inputs);
  return detail::take_text(
      detail::result_of<tenon_graph_format_for>(graph.raw(), flags, inputs.data(), inputs.size()));
}

inline std::ostream& operator<<(std::ostream& out, const Graph& graph) {
  return out << to_string(graph);
}

}  // namespace tenon
