// The plugin onnx: the format of ONNX model files.
#include <protozero/exception.hpp>

#include "errors.hpp"
#include "import/model.hpp"

namespace tenon::onnx {
namespace {

/// Writers start with the version of the format, which is a small number, and go on with the
/// opsets, the graph or the names of its makers.
bool recognizes(std::string_view start) {
  constexpr std::string_view next_tags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return start.size() > 2 && start[0] == '\x08' && start[1] > 0 && start[1] < ' ' &&
         next_tags.find(start[2]) != std::string_view::npos;
}

Model load(const Load& asked) {
  try {
    return load_model(asked);
  } catch (const protozero::exception&) {
    fail_damaged("it is not a Protocol Buffers message");
  }
}

}  // namespace
}  // namespace tenon::onnx

TENON_PLUGIN("onnx", TENON_VERSION, registry) {
  tenon::add_format(registry, {"onnx", ".onnx", tenon::onnx::recognizes, tenon::onnx::load});
}
