// The lines that show a model from a format.
#pragma once

#include "graph/dynamic/region.hpp"
#include "graph/interface.hpp"

namespace tenon::graph {

/// Its nodes, as the format gave them.
Listing list_model(const Interface& interface, const dynamic::Nodes& graph);
/// The optimised parts of one run.
Listing list_model(const Interface& interface, const RegionLog& log);

}  // namespace tenon::graph
