// Fuzzes the plugin onnx. An input is a model's file, which is loaded, shown, saved and run.
#include <algorithm>
#include <filesystem>
#include <tenon/compile.hpp>
#include <tenon/graph.hpp>
#include <thread>

#include "harness.hpp"

namespace tenon::fuzz {
namespace {

/// On ones, with each open size 2. A loop may never end, so another thread stops it.
void run_briefly(const Graph& model) {
  std::vector<NamedTensor> inputs;
  for (GraphPort port : model.inputs()) {
    std::ranges::replace(port.shape, -1, 2);
    inputs.push_back({port.name, runtime().ones(port.shape, port.dtype)});
  }
  static std::atomic<bool> stop = false;
  static const std::jthread clock([](const std::stop_token& ending) {
    for (; !ending.stop_requested(); stop = true)
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
  });
  stop = false;
  const StopScope scope(stop);
  std::ignore = model.run(inputs);
}

void check_model(std::string_view bytes) {
  std::optional<Graph> model;
  attempt([&] {
    model = Graph::load(runtime(), std::as_bytes(std::span(bytes)),
                        {.trainable = bytes.size() % 4 == 0});
  });
  if (!model) return;
  const std::string text = to_string(*model);
  const std::string path = scratch_path("model.onnx");
  const auto error = attempt([&] {
    model->save(path);
    require(to_string(Graph::load(runtime(), path, {.trainable = bytes.size() % 4 == 0})) == text,
            "a saved model is the same");
  });
  require(!error || error->code() == ErrorCode::out_of_memory, "a saved model loads",
          error ? error->what() : "");
  attempt([&] { run_briefly(*model); });
}

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  runtime().load_plugin(
      std::filesystem::canonical("/proc/self/exe").replace_filename("libtenon_onnx.so"));
  check_model(as_text(data, size));
  check_runtime();
  return 0;
}
