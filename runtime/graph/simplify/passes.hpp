// The passes that remove work. Each takes about linear time, and none drops, merges or reorders an
// op with effects, or changes what a read sees of the writes.
#pragma once

#include "graph/ir/aliases.hpp"

namespace tenon::graph {

/// Removes the nodes and constants on which no output, effect or write depends.
void remove_dead(Graph& graph);

/// Detaches the nodes from which no gradient could reach an output.
void detach_unreached(Graph& graph);

/// Replaces attention, norms and activations that an exporter has spelt out by their ops, which
/// round differently. It is for imported models, which write nowhere.
void recognize_patterns(Graph& graph);

/// Turns the updates of a value that nothing else views into new values.
void rename_private_writes(Graph& graph, const Overlaps& overlaps);

/// Merges equal numbers, and equal calls on the same values.
void merge_repeats(Graph& graph, const Aliases& aliases);

/// Computes the values that depend on constants alone, unless they are far larger than those.
void fold_constants(Graph& graph, const Aliases& aliases);

}  // namespace tenon::graph
