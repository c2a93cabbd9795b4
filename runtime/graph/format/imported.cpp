// Models that a plugin's format has read.
#include "graph/format/imported.hpp"

#include <tenon/ops/conversion.hpp>
#include <tenon/ops/views.hpp>
#include <unordered_set>

#include "core/error.hpp"
#include "core/floating_point.hpp"
#include "graph/dynamic/dynamic_graph.hpp"
#include "graph/format/sink.hpp"
#include "graph/printing/models.hpp"
#include "io/index.hpp"
#include "io/text.hpp"

namespace tenon::graph {
namespace {

using namespace core;

struct Loading : TenonLoad {
  std::unique_ptr<TenonGraph> result{};
};

using State = std::unique_ptr<void, void (*)(void*)>;

std::vector<GraphPort> read_ports(std::span<const TenonGraphPort> given,
                                  const TenonPortDetails* details, const Device& device) {
  std::vector<GraphPort> ports;
  for (const TenonGraphPort& port : given) {
    ports.push_back(
        {std::string(required_text(port.name, "a port's name")), checked_dtype(port.dtype),
         required_array(port.shape, static_cast<std::size_t>(port.rank), "a port's shape"),
         device});
  }
  auto port = ports.begin();
  for_each_sized(details, details != nullptr ? ports.size() : 0, "a port's details",
                 [&](const TenonPortDetails& own) {
                   for (const char* name : std::span(
                            own.axis_names, own.axis_names != nullptr ? port->shape.size() : 0)) {
                     port->axis_names.emplace_back(name != nullptr ? name : "");
                   }
                   port->any_rank = (own.flags & TENON_PORT_ANY_RANK) != 0;
                   port->any_dtype = (own.flags & TENON_PORT_ANY_DTYPE) != 0;
                   ++port;
                 });
  return ports;
}

std::vector<NamedTensor> read_tensors(const TenonNamedTensor* given, std::size_t count) {
  std::vector<NamedTensor> tensors;
  for (const auto& [name, tensor] : required_array(given, count, "a model's tensors")) {
    tensors.push_back({std::string(required_text(name, "a tensor's name")),
                       Tensor::share(&checked_tensor(tensor, "a model's tensor"))});
  }
  return tensors;
}

Interface read_interface(const TenonLoad& load, const TenonModel& model) {
  const Device device(load.device);
  Interface interface{read_ports(required_array(model.inputs, model.input_count, "inputs"),
                                 model.input_details, device),
                      read_ports(required_array(model.outputs, model.output_count, "outputs"),
                                 model.output_details, device),
                      read_tensors(model.optional_inputs, model.optional_input_count),
                      read_tensors(model.parameters, model.parameter_count)};
  for (const auto& [key, value] :
       required_array(model.metadata, model.metadata_count, "metadata")) {
    interface.metadata.push_back(
        {std::string(required_text(key, "a key")), std::string(required_text(value, "a value"))});
  }
  interface.paths.assign(load.source->paths().begin(), load.source->paths().end());
  const dynamic::Nodes& nodes = required(model.graph, "the model's graph").nodes();
  if (model.output_count == 0) fail(ErrorCode::format, "the model has no output");
  if (nodes.inputs.size() != model.input_count + model.optional_input_count ||
      nodes.outputs.size() != model.output_count) {
    fail(ErrorCode::plugin, "the model's graph has other inputs or outputs than the model");
  }
  return interface;
}

class ImportedGraph final : public TenonGraph {
 public:
  ImportedGraph(const TenonLoad& load, const TenonModel& model, State state)
      : TenonGraph(Runtime::share(load.runtime), read_interface(load, model)),
        state_(std::move(state)),
        graph_(*model.graph),
        save_(model.save) {}

  [[nodiscard]] dispatch::Tensors run(Given inputs) const override {
    const dispatch::Borrowed given = arrange(inputs);
    const FloatingPointScope floating_point;
    dispatch::Tensors outputs;
    {
      // Shapes are int64, even where the config disables that for the host.
      const auto inside = enter_op();
      outputs = own_outputs(graph_.run(items_of(given)), given);
    }
    for (const Tensor& output : outputs) runtime().raw()->check_enabled(output.dtype());
    return outputs;
  }

  void save(const std::string& path) const override {
    if (save_ == nullptr) fail(ErrorCode::unsupported, "the model's format cannot be saved");
    const auto inside = enter_op();
    TenonSink::replace(path, [&](TenonSink& sink) { check(save_(state_.get(), &sink)); });
  }

  [[nodiscard]] Listing list() const override { return list_model(interface(), graph_.nodes()); }

  [[nodiscard]] Listing list_optimized(Given inputs) const override {
    std::vector<NamedTensor> zeros;
    for (const GraphPort& port :
         std::span(interface().inputs).first(inputs.empty() ? interface().inputs.size() : 0)) {
      Shape shape = port.shape;
      std::ranges::replace(shape, -1, 1);
      zeros.push_back({port.name, runtime().zeros(shape, port.dtype, port.device)});
    }
    RegionLog log;
    const Override logging(thread_state.region_log, &log);
    std::ignore = run(inputs.empty() ? Given(detail::raw_named(zeros)) : inputs);
    return list_model(interface(), log);
  }

 private:
  [[nodiscard]] Items items_of(const dispatch::Borrowed& given) const {
    const std::size_t required = interface().inputs.size();
    Items items;
    for (TenonTensor* input : given) {
      if (input == nullptr) {
        items.emplace_back(interface().optional_inputs[items.size() - required].tensor);
        continue;
      }
      // There would be a plan for each value of a small constant.
      const bool is_known = state(input).is_constant() && input->count <= dynamic::most_on_host;
      items.emplace_back(is_known ? clone(Tensor::share(input)) : Tensor::share(input));
    }
    return items;
  }

  /// Row-major, on the model's device, and sharing memory with nothing.
  [[nodiscard]] dispatch::Tensors own_outputs(const Items& items,
                                              const dispatch::Borrowed& given) const {
    std::unordered_set<const Storage*> taken;
    for (TenonTensor* input : given)
      taken.insert(input != nullptr ? state(input).storage : nullptr);
    for (const NamedTensor& named : interface().parameters)
      taken.insert(state(named.tensor).storage);
    dispatch::Tensors outputs;
    for (const Item& item : items) {
      const GraphPort& port = interface().outputs[outputs.size()];
      if (!item.tensor.defined())
        fail(ErrorCode::unsupported, "the output {} is no tensor", quote(port.name));
      const Tensor& x = item.tensor;
      const bool copies =
          x.is_read_only() || !x.is_contiguous() || !taken.insert(state(x).storage).second;
      outputs.push_back(astype(x, x.dtype(), {.copy = copies, .device = port.device}));
    }
    return outputs;
  }

  State state_;
  const TenonDynamicGraph& graph_;
  decltype(TenonModel::save) save_;
};

}  // namespace

const dispatch::FormatRecord* format_of(const Runtime& runtime, const TenonSource& source) {
  const std::string start = source.start(64);
  const std::optional<FileFormat> own = io::format_by_start(start);
  if (own && own != FileFormat::gguf) return nullptr;
  const auto& formats = dispatch::Dispatcher::of(runtime.raw()).tables().formats;
  for (const dispatch::FormatRecord* format : formats) {
    const auto recognizes = format->functions.recognizes;
    if (recognizes != nullptr &&
        recognizes(format->functions.state, start.data(), start.size()) != 0)
      return format;
  }
  const std::string extension = io::extension_of(source.path());
  Names names;
  for (const dispatch::FormatRecord* format : formats) {
    if (!extension.empty() && format->extension == extension) return format;
    names.push_back(format->name);
  }
  if (extension == ".json") return nullptr;
  if (own)
    fail(ErrorCode::format,
         "a GGUF file holds weights and no graph; the example `generate` runs language models");
  fail(ErrorCode::format, "it is no graph file, and {}: it starts with {}",
       names.empty() ? "no plugin for other formats is loaded"
                     : "not in the format " + join(names, " or "),
       io::quote(start.substr(0, 24)));
}

std::unique_ptr<TenonGraph> import_model(const dispatch::FormatRecord& format,
                                         const TenonLoad& load) {
  Loading loading{load};
  const Override recording(thread_state.grad_enabled, false);
  const auto inside = enter_op();
  check(format.functions.load(format.functions.state, &loading));
  if (loading.result == nullptr)
    fail(ErrorCode::plugin, "the format {} gave no model", format.name);
  return std::move(loading.result);
}

void accept_model(TenonLoad& load, const TenonModel& model) {
  State state(model.state, model.destroy != nullptr ? model.destroy : [](void* /*state*/) {});
  static_cast<Loading&>(load).result =
      std::make_unique<ImportedGraph>(load, model, std::move(state));
}

}  // namespace tenon::graph
