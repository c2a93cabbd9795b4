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

void check_running(const Graph& graph) {
  attempt([&] { to_string(graph, {.optimized = true}); });
  std::vector<NamedTensor> inputs;
  for (const GraphPort& port : graph.inputs()) inputs.emplace_back(port.name, make_input(port));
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
  if (is_small(sketch)) check_running(*graph);
}

/// Completing goes by the wording of the loader's errors, and without it little would load.
bool can_complete() {
  json sketch = json::parse(R"({"inputs": [{"name": "x", "dtype": "int8", "shape": [2, 3, 4]}],
                                "nodes": [{"op": "unstack", "inputs": [0]}]})");
  return load_sketch(sketch).has_value();
}

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const bool completes = can_complete();
  require(completes, "a sketch can be completed");
  check_graph(as_text(data, size));
  check_runtime();
  return 0;
}
