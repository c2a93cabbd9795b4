// Fuzzes the loading of graphs, and prints, saves and runs those that load. An input is a sketch.
#include <algorithm>
#include <tenon/gradient.hpp>

#include "harness.hpp"
#include "sketch.hpp"

namespace tenon::fuzz {
namespace {

using nlohmann::json;

/// Running takes what the shapes ask for, so only a graph whose values are no larger is run.
constexpr double most_elements = 1024;

bool is_small(const json& value) {
  if (value.contains("dtype") && value.contains("shape") && value["shape"].is_array()) {
    double count = 1;
    for (const json& size : value["shape"]) count *= std::max(size.get<double>(), 1.0);
    if (count > most_elements) return false;
  }
  return !value.is_structured() || std::ranges::all_of(value, is_small);
}

void check_saving(const Graph& graph) {
  const std::string path = scratch_path("saved");
  std::optional<Graph> again;
  const auto error = attempt([&] {
    graph.save(path);
    again = Graph::load(runtime(), path);
  });
  require(!error, "what loads can be saved, and loads again", error ? error->what() : "");
  // A file keeps equal numbers once, so it is the text and not the bytes that must agree.
  if (again) require(to_string(*again) == to_string(graph), "what is saved loads again equal");
}

/// Small whole numbers, which are valid as indices and probabilities more often than not.
Tensor make_input(const GraphPort& port) {
  Tensor tensor = runtime().empty(port.shape, port.dtype);
  std::vector<int> values(static_cast<std::size_t>(tensor.size()));
  for (int i = 0; int& value : values) value = ++i % 3 != 0 ? 1 : 0;
  copy(tensor, runtime().wrap(values, port.shape));
  tensor.set_requires_grad((dtypes::floating | dtypes::complex).contains(port.dtype));
  return tensor;
}

/// It is right for the usual spellings, and the op refuses any other.
Value attribute_from(const json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array() || !std::ranges::all_of(value, &json::is_number)) return {};
  if (std::ranges::any_of(value, &json::is_number_float)) return value.get<std::vector<double>>();
  return value.get<std::vector<std::int64_t>>();
}

/// A run prefers the CPU's kernels, but other devices depend on the definitions.
void check_definition(const json& node, const std::vector<NamedTensor>& inputs) {
  std::vector<Tensor> operands;
  for (const json& number : node["inputs"]) {
    if (!number.is_number() || number >= inputs.size()) return;
    operands.push_back(inputs[number.get<std::size_t>()].tensor);
  }
  const json given = node.value("attributes", json::object());
  Attributes attributes;
  for (const auto& [name, value] : given.items())
    attributes.emplace_back(name, attribute_from(value));

  const Inputs boxed_operands(operands);
  const auto boxed_attributes = detail::box(attributes);
  TenonOpId op = 0;
  check(tenon_op_id(node["op"].get<std::string>().c_str(), &op));
  TenonArguments call =
      detail::arguments(runtime().raw(), op, boxed_operands.raw(), boxed_attributes);
  std::vector<Tensor> usual;
  std::vector<Tensor> defined;
  const auto error = attempt([&] {
    usual = detail::call_list(call);
    call.flags = TENON_CALL_BY_DEFINITION;
    defined = detail::call_list(call);
  });
  const auto same_form = [](const Tensor& a, const Tensor& b) {
    return a.dtype() == b.dtype() && a.shape() == b.shape();
  };
  require(
      error ? error->code() != ErrorCode::plugin : std::ranges::equal(usual, defined, same_form),
      "a definition gives the forms of the shape rule", error ? error->what() : "");
}

void check_running(const Graph& graph, const json& nodes) {
  attempt([&] { to_string(graph, {.optimized = true}); });
  std::vector<NamedTensor> inputs;
  for (const GraphPort& port : graph.inputs()) inputs.emplace_back(port.name, make_input(port));
  if (!nodes.empty()) check_definition(nodes[0], inputs);
  const auto run = [&] {
    const NamedTensors results = graph.run(inputs);
    for (std::size_t i = 0; const GraphPort& port : graph.outputs()) {
      const Tensor& result = results[i++].tensor;
      require(result.dtype() == port.dtype && result.shape() == port.shape,
              "a result has the form that the shape rule gave");
      to_string(result);
    }
    const Tensor& last = results.back().tensor;
    if (last.requires_grad()) last.backward({.gradient = last.detach()});
  };
  attempt(run);
  const NoGradScope inference;
  attempt(run);
}

void check_graph(std::string_view text) {
  json sketch = json::parse(text, nullptr, false);
  if (!sketch.is_object()) {
    load_text(std::string(text));
    return;
  }
  const std::optional<Graph> graph = load_sketch(sketch);
  if (!graph) return;
  to_string(*graph, {.dot = true});
  check_saving(*graph);
  if (is_small(sketch)) check_running(*graph, sketch["nodes"]);
}

/// Returns whether a sketch can be completed, which goes by the wording of the loader's errors.
bool prepare() {
  for (const char* name : {"fftw", "lapack"}) runtime().load_plugin(plugin_path(name));
  json sketch = json::parse(R"({"inputs": [{"name": "x", "dtype": "int8", "shape": [2, 3, 4]}],
                                "nodes": [{"op": "unstack", "inputs": [0]}]})");
  return load_sketch(sketch).has_value();
}

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const bool completes = prepare();
  require(completes, "a sketch can be completed");
  check_graph(as_text(data, size));
  check_runtime();
  return 0;
}
