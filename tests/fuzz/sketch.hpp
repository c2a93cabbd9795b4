// A sketch: a graph's file as one JSON value, without the parts that follow from the rest.
//
// It is the graph's description, with two more keys: "tensors" holds the members of the safetensors
// header, and "version" the format's. A sketch may lack any list, "default_dtypes", and a node's
// "outputs". So a change to a shape or an attribute mostly gives a file that still loads.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <tenon/graph.hpp>

namespace tenon::fuzz {

/// Loads text that is no sketch as the description in a file without tensors.
void load_text(const std::string& text);

/// Completes the sketch, and loads its file.
std::optional<Graph> load_sketch(nlohmann::json& sketch);

}  // namespace tenon::fuzz
