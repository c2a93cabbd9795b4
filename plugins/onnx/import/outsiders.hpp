// Operators of other domains, which are plugins' ops.
#pragma once

#include <tenon/c/plugin.h>

#include "operators/table.hpp"

namespace tenon::onnx {

/// It passes a node's inputs in their order, and its attributes by their names.
Operator outsider_operator(const TenonOp& op);

/// Whether the op has an attribute of this name.
bool has_attribute(const TenonOp& op, Text name);

}  // namespace tenon::onnx
