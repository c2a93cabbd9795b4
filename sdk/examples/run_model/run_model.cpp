// Runs any model on the tensors of a file, or on zeros, and shows its outputs.
#include <algorithm>
#include <iostream>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace {

/// An open size becomes 1.
std::vector<tenon::NamedTensor> zeros_for(const tenon::Runtime& runtime,
                                          const tenon::Graph& model) {
  std::vector<tenon::NamedTensor> inputs;
  for (tenon::GraphPort port : model.inputs()) {
    std::ranges::replace(port.shape, -1, 1);
    inputs.push_back({port.name, runtime.zeros(port.shape, port.dtype)});
  }
  return inputs;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool has_config = arguments.size() > 2 && arguments[0] == "--config";
  const auto runtime = has_config ? tenon::Runtime::from_file(arguments[1]) : tenon::Runtime();
  if (has_config) arguments.erase(arguments.begin(), arguments.begin() + 2);
  if (arguments.empty() || arguments.size() > 2) {
    std::cerr << "usage: run_model [--config FILE] MODEL [INPUTS.npz]\n";
    return 2;
  }

  const auto model = tenon::Graph::load(runtime, arguments[0], {.trainable = false});
  const tenon::NamedTensors outputs =
      arguments.size() == 2 ? model.run(tenon::load_all(runtime, arguments[1]).tensors)
                            : model.run(zeros_for(runtime, model));
  // A file's names may hold anything, so they are not sent to a terminal.
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::cout << "Output " << i << ", of shape " << outputs[i].tensor.shape() << ":\n"
              << outputs[i].tensor << '\n';
  }
} catch (const tenon::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
