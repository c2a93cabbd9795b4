// Writing a file again.
#pragma once

#include "file/tensors.hpp"

namespace tenon::onnx {

/// The outline, with these tensors' present elements. If that would pass 2 GiB, they go into a
/// second file.
void save_model(const Sink& sink, Text outline, const StoredTensors& tensors);

}  // namespace tenon::onnx
