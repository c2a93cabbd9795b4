// The lines that show a captured graph.
#pragma once

#include <tenon/graph.hpp>

#include "core/names.hpp"
#include "graph/ir/graph.hpp"
#include "graph/printing/listing.hpp"

namespace tenon::graph {

struct Naming {
  core::Names inputs;
  core::Names outputs;
  core::Names parameters;
};

void add_graph(Listing& listing, const Graph& graph, const Naming& names);

GraphPort port_of(const Value& value, std::string name);

/// The element of a 0-d tensor on any device, as a number of its kind.
TenonValue number_in(const Tensor& scalar);

/// The shortest text that reads back as this number, and not as an integer.
std::string real_text(double number);

}  // namespace tenon::graph
