// A sketch: a graph's file as one JSON value, without the parts that follow from the rest.
#include "sketch.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "harness.hpp"

namespace tenon::fuzz {
namespace {

using nlohmann::json;

constexpr std::size_t most_data = 4096;
constexpr std::size_t most_outputs = 8;
/// The reserve of values that definitions may make, and then each byte's share.
constexpr std::size_t allowance = 32 << 20;
constexpr std::size_t allowance_per_byte = 4096;

std::string dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string file_of(json header, const json& version, const std::string& description) {
  std::size_t data = 0;
  for (const json& tensor : header) {
    const json::json_pointer end("/data_offsets/1");
    if (tensor.contains(end) && tensor[end].is_number_unsigned() && tensor[end] <= most_data) {
      data = std::max(data, tensor[end].get<std::size_t>());
    }
  }
  header["__metadata__"] = {{"tenon.graph.version", version}, {"tenon.graph", description}};
  const std::string text = dump(header);
  std::string file;
  for (int i = 0; i < 8; ++i) file += static_cast<char>(text.size() >> (8 * i));
  file += text;
  for (std::size_t i = 0; i < data; ++i) file += static_cast<char>(i * 37);
  return file;
}

std::optional<Error> load(const std::string& file, std::optional<Graph>& graph) {
  const std::string path = write_file("graph", file);
  return attempt_within(allowance + (allowance_per_byte * file.size()),
                        [&] { graph = Graph::load(runtime(), path); });
}

/// Every value that the nodes give, or else the first.
json all_results(const json& sketch) {
  std::size_t value =
      sketch["inputs"].size() + sketch["parameters"].size() + sketch["constants"].size();
  json outputs = json::array();
  for (const json& node : sketch["nodes"]) {
    for (std::size_t i = 0; node.is_object() && i < node["outputs"].size(); ++i, ++value) {
      outputs.push_back({{"name", std::to_string(value)}, {"value", value}});
    }
  }
  if (outputs.empty()) outputs.push_back({{"name", "y"}, {"value", 0}});
  return outputs;
}

/// Learns from the loader's error what a node gives. Returns false if it is about something else.
bool correct_outputs(json& nodes, const std::set<std::size_t>& guessed, std::string message) {
  std::ranges::replace(message, ',', ' ');
  const auto after = [&](std::string_view words) {
    const std::size_t found = message.find(words);
    return std::istringstream(found == std::string::npos ? ""
                                                         : message.substr(found + words.size()));
  };
  std::size_t node = 0;
  if (!(after("in the graph: /nodes/") >> node) || !guessed.contains(node)) return false;
  json& outputs = nodes[node]["outputs"];
  const json before = outputs;
  std::size_t number = 0;
  std::string dtype;
  std::string word;
  char bracket = 0;
  if (after(": it gives ") >> number) {
    if (number <= most_outputs && !outputs.empty()) outputs = json(number, before[0]);
  } else if (auto form = after(": its output "); form >> number >> word >> dtype >> bracket) {
    json shape = json::array();
    for (std::int64_t size = 0; form >> size;) shape.push_back(size);
    for (; number < outputs.size(); ++number)
      outputs[number] = {{"dtype", dtype}, {"shape", shape}};
  }
  return outputs != before;
}

}  // namespace

void load_text(const std::string& text) {
  std::optional<Graph> graph;
  load(file_of(json::object(), "1", text), graph);
}

std::optional<Graph> load_sketch(json& sketch) {
  json header = sketch.value("tensors", json());
  if (!header.is_object()) header = json::object();
  const json version = sketch.value("version", json("1"));
  sketch.erase("tensors");
  sketch.erase("version");
  for (const char* key : {"inputs", "parameters", "constants", "nodes"}) {
    sketch.emplace(key, json::array());
  }
  sketch.emplace("default_dtypes",
                 json{{"integer", "int64"}, {"floating", "float32"}, {"complex", "complex64"}});

  json guess{{"dtype", "float32"}, {"shape", json::array()}};
  for (const std::string key : {"dtype", "shape"}) {
    const json::json_pointer first("/inputs/0/" + key);
    if (sketch.contains(first)) guess[key] = sketch[first];
  }
  json ops = json::array();
  std::set<std::size_t> guessed;
  for (std::size_t i = 0; json & node : sketch["nodes"]) {
    if (node.contains("op")) ops.push_back(node["op"]);
    const bool is_open = node.is_object() && node.emplace("outputs", json::array({guess})).second;
    if (is_open && sketch["nodes"].is_array()) guessed.insert(i);
    ++i;
  }
  sketch.emplace("plugins",
                 json::array({{{"name", "tenon"}, {"version", tenon_version()}, {"ops", ops}}}));

  const bool has_outputs = sketch.contains("outputs");
  std::optional<Graph> graph;
  for (std::size_t round = 0; round <= guessed.size() * (most_outputs + 1); ++round) {
    if (!has_outputs) sketch["outputs"] = all_results(sketch);
    const auto error = load(file_of(header, version, dump(sketch)), graph);
    if (!error || !correct_outputs(sketch["nodes"], guessed, error->what())) break;
  }
  return graph;
}

}  // namespace tenon::fuzz
