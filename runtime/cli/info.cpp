// `tenon info`: plugins, loaded or why not, devices and defaults.
#include <fmt/format.h>

#include "report.hpp"
#include "startup.hpp"

namespace tenon::cli {
namespace {

void print_plugins(const Json& info) {
  fmt::print("\nPlugin folders\n");
  for (const Json& folder : info.at("plugin_dirs")) {
    fmt::print("  {}{}\n", text_of(folder, "path"),
               folder.at("exists").get<bool>() ? "" : " (does not exist)");
  }
  fmt::print("\nPlugins\n");
  for (const Json& plugin : info.at("plugins")) {
    std::string title = text_of(plugin, "name");
    if (const auto version = text_of(plugin, "version"); !version.empty()) title += " " + version;
    fmt::print("  {}: {}\n", title, text_of(plugin, "status"));
    for (const char* key : {"path", "reason"}) {
      if (const auto line = text_of(plugin, key); !line.empty()) fmt::print("    {}\n", line);
    }
  }
}

void print_devices(const Json& info) {
  fmt::print("\nDevices\n");
  for (const Json& device : info.at("devices")) {
    fmt::print("  {:<9} {}{}\n", text_of(device, "name"), text_of(device, "description"),
               device.at("usable").get<bool>() ? "" : " (not usable)");
  }
  if (info.at("devices").empty()) fmt::print("  none\n");
  if (!info.at("libraries").empty()) fmt::print("\nLibraries\n");
  for (const Json& library : info.at("libraries")) {
    fmt::print("  {:<9} {}\n", text_of(library, "device_type"), text_of(library, "description"));
  }
}

void print_defaults(const Json& info) {
  const auto row = [](const char* key, const std::string& value) {
    fmt::print("  {:<10}{}\n", key, value.empty() ? "none" : value);
  };
  const Json& dtypes = info.at("dtypes");
  fmt::print("\nDefaults\n");
  row("config", text_of(info, "config"));
  row("device", text_of(info, "default_device"));
  for (const char* kind : {"floating", "integer", "complex"}) row(kind, text_of(dtypes, kind));
  row("disabled", joined(dtypes.at("disabled")));
  Json compilers = Json::array();
  for (const Json& compiler : info.at("compilers")) {
    compilers.push_back(text_of(compiler, "plugin") + " on " + text_of(compiler, "device_type"));
  }
  row("compilers", joined(compilers));
  row("fallback", text_of(info, "fallback"));
  row("threads", info.at("threads").dump());
}

class Info final : public Command {
 public:
  Syntax syntax() override {
    return {"info",
            "Show the plugins (loaded, or why not), the devices and the defaults",
            {{"--json", "Print JSON", &json_}}};
  }

  void run(const CommonOptions& options) const override {
    const auto [runtime, device] = start(options);
    Json info = Json::parse(runtime.info());
    if (device) info["default_device"] = to_string(*device);
    if (json_) {
      print_json(info);
      return;
    }
    fmt::print("Tenon {} (ABI {})\n", text_of(info, "version"), info.at("abi_version").dump());
    print_plugins(info);
    print_devices(info);
    print_defaults(info);
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_info() { return std::make_unique<Info>(); }

}  // namespace tenon::cli
