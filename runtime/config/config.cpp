// A config, read and checked as far as can be without the plugins.
#include "config/config.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <tenon/detail/box.hpp>

#include "config/document.hpp"
#include "core/backend.hpp"
#include "core/error.hpp"
#include "core/escape.hpp"

namespace tenon::config {
namespace {

namespace fs = std::filesystem;

/// Reads a name with a parser of the core's, whose error gains the place.
template <class Parse>
auto read_name(const Place& place, Parse parse) {
  const std::string& name = place.text();
  try {
    return parse(name);
  } catch (const Error& error) {
    place.fail(error.what());
  }
}

std::uint64_t read_bytes(const Place& place) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"", 1},        {"k", 1e3},     {"m", 1e6},     {"g", 1e9},    {"t", 1e12},
      {"ki", 0x1p10}, {"mi", 0x1p20}, {"gi", 0x1p30}, {"ti", 0x1p40}};
  if (const auto count = whole_number(place.value()); count && *count >= 0) {
    return static_cast<std::uint64_t>(*count);
  }
  if (place.value().is_string()) {
    const std::string text = core::lower_case(place.text());
    double number = -1;
    const char* end = text.data() + text.size();
    const char* rest = std::from_chars(text.data(), end, number, std::chars_format::fixed).ptr;
    std::string_view unit(std::find_if(rest, end, [](char c) { return c != ' '; }), end);
    if (unit.ends_with('b')) unit.remove_suffix(1);
    for (const auto& [name, factor] : units) {
      if (unit == name && number >= 0 && number * factor < 0x1p63) {
        return static_cast<std::uint64_t>(number * factor);
      }
    }
  }
  place.expected(R"(a number of bytes, or a size such as "512MiB" or "8GB")");
}

/// A path in which a leading "~" stands for the user's home folder, as in a shell.
std::string expand_home(const Place& place) {
  const std::string& path = place.text();
  if (!path.starts_with('~')) return path;
  if (path != "~" && !path.starts_with("~/")) {
    place.expected(R"("~/" for the home folder, or "./~" for a name that starts with a tilde)");
  }
  const char* home = ::secure_getenv("HOME");
  if (home == nullptr || *home != '/') {
    place.fail(R"("~" stands for $HOME, which is not set to an absolute path)");
  }
  return home + path.substr(1);
}

core::DeviceChoice read_device(const Place& place) {
  return {read_name(place, core::device_named), place.text().find(':') != std::string::npos};
}

Option read_option(const Place& place, std::string pointer) {
  const nlohmann::json& value = place.value();
  Option option{std::move(pointer), {}, {}, describe(value)};
  if (value.is_boolean()) {
    option.value = detail::box(place.boolean());
  } else if (const auto whole = whole_number(value)) {
    option.value = detail::box(*whole);
  } else if (value.is_number()) {
    option.value = detail::box(value.get<double>());
  } else if (value.is_string()) {
    option.value.kind = TENON_KIND_TEXT;
    option.text = place.text().starts_with("~/") ? expand_home(place) : place.text();
  }
  return option;
}

void read_plugin(const std::string& name, const Place& place, Config& config) {
  PluginConfig& plugin = config.plugins[name];
  plugin.pointer = pointer_to("/plugins", name);
  for (const auto& [key, member] : place.members()) {
    if (key == "enabled") {
      plugin.enabled = member.boolean();
    } else if (key == "required") {
      plugin.required = member.boolean();
    } else if (key == "memory_limit") {
      plugin.limits.memory = read_bytes(member);
    } else if (key == "cache_limit") {
      plugin.limits.cache = read_bytes(member);
    } else {
      plugin.options[key] = read_option(member, pointer_to(plugin.pointer, key));
    }
    // It is an option too, so that a plugin that cannot share refuses it.
    if (key == "share_node" && member.boolean()) {
      if (!config.sharing_plugin.empty()) {
        member.fail("only one plugin can have it, and " + config.sharing_plugin + " does");
      }
      config.sharing_plugin = name;
    }
  }
  plugin.required = plugin.required || config.sharing_plugin == name;
  if (plugin.required && !plugin.enabled) place.fail("it is both required and not enabled");
}

void read_dtypes(const Place& place, core::Settings& settings) {
  // Members come sorted by key, so "disabled" is gathered in a round of its own.
  const auto members = place.members({"floating", "integer", "complex", "disabled"});
  for (const auto& [key, member] : members) {
    if (key != "disabled") continue;
    for (const Place& element : member.elements()) {
      settings.disabled_dtypes = settings.disabled_dtypes | read_name(element, core::dtype_named);
    }
  }
  for (const auto& [key, member] : members) {
    if (key == "disabled") continue;
    DTypeSet allowed = dtypes::floating;
    if (key == "integer") allowed = dtypes::signed_integer;
    if (key == "complex") allowed = dtypes::complex;
    const DType dtype = read_name(member, core::dtype_named);
    if (!allowed.contains(dtype))
      member.expected("one of " + core::join(core::dtype_names(allowed)));
    if (settings.disabled_dtypes.contains(dtype)) {
      member.fail(to_string(dtype) + " cannot be a default, as it is in /dtypes/disabled");
    }
    settings.default_dtypes[static_cast<std::size_t>(core::kind_of(dtype))] = dtype;
  }
}

core::Fallback read_fallback(const Place& place) {
  const core::Names names(core::fallback_names.begin(), core::fallback_names.end());
  const auto found = std::ranges::find(names, place.text());
  if (found == names.end()) {
    place.fail("unknown choice " + core::quote(place.text()) + core::suggest(place.text(), names));
  }
  return static_cast<core::Fallback>(found - names.begin());
}

std::string read_path(const Place& place, const std::string& config_path, const char* what) {
  const fs::path path = expand_home(place);
  if (path.empty()) place.expected(what);
  if (path.is_absolute()) return path;
  if (config_path.empty()) {
    place.expected("an absolute path, as this config has no file to be relative to");
  }
  return fs::absolute(config_path).parent_path() / path;
}

std::optional<std::string> read_profile(const Place& place, const std::string& config_path) {
  constexpr const char* choices = "true, false or the path of a file for the trace";
  if (place.value().is_boolean()) return place.boolean() ? std::optional("") : std::nullopt;
  if (!place.value().is_string()) place.expected(choices);
  std::string trace = read_path(place, config_path, choices);
  if (std::error_code missing; fs::equivalent(trace, config_path, missing)) {
    place.fail("the trace would overwrite this config; name another file");
  }
  return trace;
}

void read_root(const Place& root, Config& config) {
  // First, since a later version's keys would be reported as unknown.
  if (root.value().contains("version") && whole_number(root.value()["version"]) != 1) {
    Place(root.value()["version"], "/version").expected("1, the version that this Tenon reads");
  }
  for (const auto& [key, place] :
       root.members({"$schema", "version", "plugin_dirs", "plugins", "devices", "compilers",
                     "dtypes", "fallback", "profile"})) {
    if (key == "$schema") {
      std::ignore = place.text();
    } else if (key == "plugin_dirs") {
      for (const Place& element : place.elements()) {
        config.plugin_dirs.push_back(read_path(element, config.path, "a folder"));
      }
    } else if (key == "plugins") {
      for (const auto& [name, member] : place.members()) read_plugin(name, member, config);
    } else if (key == "devices") {
      auto& devices = config.settings.devices.emplace();
      for (const Place& element : place.elements()) devices.push_back(read_device(element));
    } else if (key == "compilers") {
      auto& compilers = config.settings.compilers.emplace();
      for (const Place& element : place.elements()) compilers.push_back(element.text());
    } else if (key == "dtypes") {
      read_dtypes(place, config.settings);
    } else if (key == "fallback") {
      config.settings.fallback = read_fallback(place);
    } else if (key == "profile") {
      config.profile = read_profile(place, config.path);
    }
  }
}

std::string source_of(const std::string& path) {
  return path.empty() ? "config" : core::escaped(path);
}

Config read_config(std::string_view text, const std::string& path) {
  Config config;
  config.path = path;
  core::about(source_of(path), [&] {
    if (text.size() > most_bytes) throw Error(ErrorCode::config, "larger than the limit of 1 MiB");
    read_root(Document(text).root(), config);
  });
  return config;
}

}  // namespace

Config Config::from_file(const std::string& path) {
  const auto close = [](std::FILE* file) { std::ignore = std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  // One byte past the limit is enough to refuse it.
  std::string text(most_bytes + 1, '\0');
  if (file != nullptr) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (file == nullptr || std::ferror(file.get()) != 0) {
    core::fail(ErrorCode::config, "cannot read the config \"{}\": {}", core::escaped(path),
               std::generic_category().message(errno));
  }
  return read_config(text, path);
}

Config Config::from_text(std::string_view text) { return read_config(text, ""); }

void Config::add(const TenonObject& object) {
  const std::string name(core::required_text(object.name, "an object's name"));
  const std::string owner(core::required_text(object.plugin, "an object's plugin"));
  const auto bytes =
      core::required_array(static_cast<const char*>(object.data), object.bytes, "an object's data");
  PluginConfig& plugin = plugins[owner];
  plugin.pointer = pointer_to("/plugins", owner);
  plugin.required = plugin.enabled;
  if (!plugin.objects.try_emplace(name, bytes.begin(), bytes.end()).second) {
    core::fail(ErrorCode::invalid_argument, "the object {} for {} is given twice",
               core::quote(name), owner);
  }
}

const PluginConfig& Config::plugin(const std::string& name) const {
  const auto found = plugins.find(name);
  return found != plugins.end() ? found->second : unnamed_plugin;
}

std::string Config::located(const std::string& pointer, const std::string& problem) const {
  return core::text("{}: {}: {}", source_of(path), pointer, problem);
}

void Config::fail(const std::string& pointer, const std::string& problem) const {
  throw Error(ErrorCode::config, located(pointer, problem));
}

}  // namespace tenon::config
