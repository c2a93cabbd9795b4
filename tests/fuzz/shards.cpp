// Fuzzes the reader of checkpoints in shards. An input is an index, beside shards that never
// change.
#include <filesystem>
#include <nlohmann/json.hpp>
#include <tenon/files.hpp>

#include "harness.hpp"

namespace tenon::fuzz {
namespace {

constexpr std::size_t allowance_per_byte = 200;

/// The shards "1" and "2" hold tensors with their number, and one outside the folder holds 0.
bool write_shards() {
  std::filesystem::create_directories(scratch_path("model"));
  const auto write = [](const std::string& name, int number, const char* own) {
    const Tensor x = runtime().full({}, number);
    save_all(scratch_path("shard.safetensors"), {{own, x}, {"both", x}},
             {.metadata = {{"part", std::to_string(number)}}});
    std::filesystem::rename(scratch_path("shard.safetensors"), scratch_path(name));
  };
  write("0", 0, "a");
  write("model/1", 1, "a");
  write("model/2", 2, "b");
  return true;
}

void check_index(std::string_view text) {
  write_file("model/model.safetensors.index.json", text);
  const std::string folder = scratch_path("model");
  FileContents loaded;
  const auto load = [&] { loaded = load_all(runtime(), folder); };
  if (const auto error = attempt_within(allowance_per_byte * text.size(), load)) {
    require(std::string_view(error->what()).starts_with(folder), "an error names the checkpoint");
    return;
  }
  // Under an index's name, a file of tensors is read as that.
  const auto index = nlohmann::json::parse(text, nullptr, false, true);
  if (index.is_discarded() || !index.contains("weight_map")) return;
  for (const auto& [name, shard] : index["weight_map"].items()) {
    const std::string number = std::to_string(loaded.tensors.at(name).item<int>());
    require(number != "0", "no shard lies outside the folder");
    require(shard.get<std::string>().ends_with(number), "a tensor comes from its shard");
  }
}

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  [[maybe_unused]] static const bool has_shards = write_shards();
  check_index(as_text(data, size));
  check_runtime();
  return 0;
}
