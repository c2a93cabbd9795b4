// The checks, each of which fills one row of the table.
#pragma once

#include "../inputs.hpp"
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
/// That the plugin's handler, and not a route around it, has made some of them.
void check_copy_service(Row& row, const Subject& subject, const Device& source,
                        const Device& target);

/// The plugin's kernels for an op on one device.
void check_kernels(Row& row, const Subject& subject, const Op& op, const Device& device);
/// That each of those has carried out a call.
void check_service(Row& row, const Subject& subject, const Op& op, const Device& device);
/// What they keep of constants.
void check_constants(Row& row, const Subject& subject, const Op& op, const Device& device);
/// The elementwise work that they take over: before the op, and after it.
void check_prologues(Row& row, const Subject& subject, const Op& op, const Device& device);
void check_epilogues(Row& row, const Subject& subject, const Op& op, const Device& device);
void check_definition(Row& row, const Subject& subject, const Op& op);
void check_gradients(Row& row, const Subject& subject, const Op& op);
/// Forward mode against reverse mode, and vmap against a loop.
void check_tangents(Row& row, const Subject& subject, const Op& op);
void check_batches(Row& row, const Subject& subject, const Op& op);

/// A device's engine, on programs of many ops.
void check_programs(Row& row, const Subject& subject, const Device& device);
/// The plugin's graph compiler, on graphs around `ops`.
void check_compiler(Row& row, const Subject& subject, const std::vector<Op>& ops,
                    const Device& device);
/// A model with the plugin against the same without it.
void check_model(Row& row, const Subject& subject, const std::string& path,
                 const ModelInputs& inputs);

}  // namespace tenon::cli
