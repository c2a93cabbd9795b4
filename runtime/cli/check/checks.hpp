// The checks, each of which fills one row of the table.
#pragma once

#include "layouts.hpp"
#include "subject.hpp"
#include "table.hpp"

namespace tenon::cli {

/// The addresses of blocks, and running out. It needs no copy.
void check_allocation(Row& row, const Place& place);
/// That blocks hold all their bytes.
void check_memory(Row& row, const Place& place);
void check_streams(Row& row, const Place& place);
void check_copies(Row& row, const Subject& subject, const Device& source, const Device& target);

/// The plugin's kernels for an op on one device.
void check_kernels(Row& row, const Subject& subject, const Op& op, const Device& device);
void check_definition(Row& row, const Subject& subject, const Op& op);
void check_gradients(Row& row, const Subject& subject, const Op& op);

}  // namespace tenon::cli
