// Fuzzes the reading of a config, and the start of a runtime from it. An input is a config's file.
//
// A config can name folders to scan, a file to write and libraries to open. So one whose paths
// could leave the target's own folder is skipped, and no plugin that opens libraries is present.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "harness.hpp"

namespace tenon::fuzz {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// A runtime's tables, and the buffer for the largest config.
constexpr std::size_t allowance = 8 << 20;

/// It looks at all text, under any key, even a repeated one.
bool could_leave_folder(std::string_view config) {
  bool found = false;
  const auto look = [&](int /*depth*/, json::parse_event_t /*event*/, const json& value) {
    if (const auto* text = value.get_ptr<const std::string*>()) {
      found = found || text->starts_with('/') || text->starts_with('~') ||
              text->find("..") != std::string::npos;
    }
    return true;
  };
  std::ignore = json::parse(config, look, false, true);
  return found;
}

/// What the runtime says of itself, but for where its config came from.
json settings_of(const Runtime& started) {
  json info = json::parse(started.info());
  info.erase("config");
  return info;
}

void check_settings(const json& config, const json& settings) {
  require(settings["fallback"] == config.value("fallback", "warn"), "the fallback is as given");
  const json::json_pointer threads("/plugins/cpu/threads");
  require(settings["threads"] >= 1 &&
              (!config.contains(threads) || settings["threads"] <= config[threads]),
          "there are no more threads than given");
  for (const json& disabled : settings["dtypes"]["disabled"]) {
    for (const char* kind : {"floating", "integer", "complex"}) {
      require(!config.contains(json::json_pointer("/dtypes") / kind) ||
                  settings["dtypes"][kind] != disabled,
              "a chosen default dtype is not disabled");
    }
  }
}

void check_config(std::string_view text) {
  fs::remove_all(scratch_path("folder"));
  fs::create_directory(scratch_path("folder"));
  const std::string path = write_file("folder/config.json", text);
  std::optional<Runtime> started;
  const auto start = [&] { started = Runtime::from_file(path, runtime_options()); };
  if (const auto error = attempt_within(allowance, start)) {
    // Disabling the CPU plugin is an error too, since the options ask for it.
    const std::string_view message = error->what();
    require((error->code() == ErrorCode::config && message.starts_with(path)) ||
                message.find(".so: disabled") != std::string_view::npos,
            "an error blames the config", message);
    return;
  }
  if (!started) return;
  const json config = json::parse(text, nullptr, true, true);
  const json settings = settings_of(*started);
  check_settings(config, settings);
  attempt([&] {
    const Tensor sum = call("add", {started->ones({}), 2}).front();
    require(sum.item<int>() == 3, "the runtime computes, unless the config forbids it");
  });
  started.reset();
  require(read_file(path) == text, "the config is not overwritten");

  const auto restart = [&] { started = Runtime::from_json(config.dump(), runtime_options()); };
  if (const auto error = attempt(restart)) {
    const std::string_view message = error->what();
    require(message.find("absolute path") != std::string_view::npos, "text is as good", message);
  } else if (started) {
    require(settings_of(*started) == settings, "the spelling of a config does not matter");
  }
}

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const bool has_cpu_alone = settings_of(runtime())["plugins"].size() == 1;
  require(has_cpu_alone, "no other plugin is built in build/fuzz");
  if (could_leave_folder(as_text(data, size))) return -1;
  check_config(as_text(data, size));
  check_runtime();
  return 0;
}
