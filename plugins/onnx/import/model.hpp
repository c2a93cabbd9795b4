// Loading a whole model.
#pragma once

#include <tenon/plugin/format.hpp>

namespace tenon::onnx {

Model load_model(const Load& load);

}  // namespace tenon::onnx
