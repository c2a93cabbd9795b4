// Models that a plugin's format has read.
#pragma once

#include "dispatch/tables.hpp"
#include "graph/format/source.hpp"
#include "graph/interface.hpp"

namespace tenon::graph {

/// The format that claims a source, or null if it may be a graph file. If it is neither, an error.
const dispatch::FormatRecord* format_of(const Runtime& runtime, const TenonSource& source);

std::unique_ptr<TenonGraph> import_model(const dispatch::FormatRecord& format,
                                         const TenonLoad& load);

/// For the `load` that `import_model` has handed to a format.
void accept_model(TenonLoad& load, const TenonModel& model);

}  // namespace tenon::graph
