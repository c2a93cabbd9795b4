// A config, read and checked as far as can be without the plugins.
#pragma once

#include <tenon/c/runtime.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/settings.hpp"

namespace tenon::config {

/// A key that only the plugin can judge.
struct Option {
  std::string pointer;
  /// A bool, an integer, a real, or text, which is in `text`; none for any other value.
  TenonValue value{};
  std::string text;
  /// The value as a message shows it.
  std::string shown;
};

struct PluginConfig {
  std::string pointer;
  bool enabled = true;
  bool required = false;
  core::MemoryLimits limits;
  std::map<std::string, Option> options;
  /// The bytes of the host's objects, by name.
  std::map<std::string, std::string> objects;
};

/// The keys that the runtime itself reads under every plugin.
inline constexpr const char* common_plugin_keys[] = {"enabled", "required", "memory_limit",
                                                     "cache_limit"};

struct Config {
  static Config from_file(const std::string& path);
  static Config from_text(std::string_view text);

  /// Keeps a copy for its plugin, which is required from then on.
  void add(const TenonObject& object);

  /// The defaults, for a plugin that is not named.
  [[nodiscard]] const PluginConfig& plugin(const std::string& name) const;
  /// A problem, after the file and the place.
  [[nodiscard]] std::string located(const std::string& pointer, const std::string& problem) const;
  /// Fails with that.
  [[noreturn]] void fail(const std::string& pointer, const std::string& problem) const;

  /// Empty unless it came from a file.
  std::string path;
  /// Absolute.
  std::vector<std::string> plugin_dirs;
  std::map<std::string, PluginConfig> plugins;
  /// The plugin that says how the machine is shared, or empty.
  std::string sharing_plugin;
  core::Settings settings;
  /// Set if the runtime is to be profiled: the absolute path for the trace, or empty for none.
  std::optional<std::string> profile;
  PluginConfig unnamed_plugin;
};

}  // namespace tenon::config
