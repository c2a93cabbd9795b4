// What a config or a call names and no plugin supplies: a misspelling, or why it is absent.
#include "core/escape.hpp"
#include "loader/instance.hpp"

namespace tenon::loader {
namespace {

using core::text;

/// A name one slip away from this one, if there is any.
const std::string* near_miss(std::string_view name, const core::Names& names) {
  if (std::ranges::count(names, name) != 0) return nullptr;
  const auto found = std::ranges::find_if(
      names, [&](const std::string& other) { return core::edit_distance(name, other) <= 1; });
  return found != names.end() ? &*found : nullptr;
}

}  // namespace

void Instance::check_config() const {
  // A config may name what this machine lacks, so only a near miss counts as a misspelling.
  core::Names found;
  core::Names unclaimed;
  const auto note = [&](const Report& report) {
    found.push_back(report.name);
    if (!config_.plugins.contains(report.name)) unclaimed.push_back(report.name);
  };
  std::ranges::for_each(reports_, note);
  std::ranges::for_each(waiting_, note);
  for (const auto& [name, plugin] : config_.plugins) {
    const std::string* meant = near_miss(name, unclaimed);
    if (meant != nullptr && std::ranges::count(found, name) == 0) {
      config_.fail(plugin.pointer,
                   "unknown plugin " + core::quote(name) + core::suggest(name, {*meant}));
    }
    if (plugin.required &&
        std::ranges::none_of(reports_, [&](const Report& r) { return r.is_loaded_as(name); })) {
      const char* demand = plugin.objects.empty() ? "is required" : "is given an object";
      config_.fail(plugin.pointer, text("{} {}, but {}", name, demand, explain_missing(name)));
    }
  }
}

void Instance::check_devices() const {
  if (!settings().devices) return;
  core::Names types;
  const auto note = [&](const Report& report) {
    types.push_back(report.name);
    if (!report.device_type.empty()) types.push_back(report.device_type);
  };
  std::ranges::for_each(reports_, note);
  std::ranges::for_each(waiting_, note);
  for (const core::DeviceState* device : devices().all) types.emplace_back(device->name().type());
  for (const auto& [name, plugin] : config_.plugins) types.push_back(name);
  types.emplace_back(core::any_gpu);

  std::set<std::string_view> warned;
  for (std::size_t index = 0; const core::DeviceChoice& choice : *settings().devices) {
    const std::string pointer = text("/devices/{}", index++);
    const std::string_view type = choice.device.type();
    if (std::ranges::count(types, type) != 0 || !warned.insert(type).second) continue;
    // A "tpu", an "npu" or an "xpu" is no slip for "cpu".
    const bool names_a_processor = type.size() == 3 && type.ends_with("pu");
    if (const std::string* meant = near_miss(type, types); meant != nullptr && !names_a_processor) {
      config_.fail(pointer, text("unknown type of device {}{}", core::quote(type),
                                 core::suggest(type, {*meant})));
    }
    log().warn(config_.located(
        pointer, text(R"(no plugin has devices of the type "{0}", so it is skipped; {1}, or to )"
                      R"(allow for its absence add "{0}": {{}} to /plugins)",
                      type,
                      std::string_view(type == "hip" ? R"(AMD's GPUs are "rocm")"
                                                     : R"(write "gpu" for any GPU)"))));
  }
}

void Instance::check_compilers() const {
  if (!settings().compilers) return;
  core::Names found;
  for (const Report& report : reports_) found.push_back(report.name);
  for (const Report& report : waiting_) found.push_back(report.name);
  for (std::size_t index = 0; const std::string& name : *settings().compilers) {
    const std::string pointer = text("/compilers/{}", index++);
    const auto loaded = std::ranges::find_if(
        reports_, [&](const Report& report) { return report.is_loaded_as(name); });
    if (loaded != reports_.end() && loaded->compilers.empty()) {
      config_.fail(pointer, text("the plugin {} has no graph compiler", core::quote(name)));
    }
    if (loaded != reports_.end() || config_.plugins.contains(name) ||
        std::ranges::count(waiting_, name, &Report::name) != 0) {
      continue;
    }
    if (const std::string* meant = near_miss(name, found)) {
      config_.fail(pointer, "unknown plugin " + core::quote(name) + core::suggest(name, {*meant}));
    }
    log().warn(config_.located(
        pointer, text("{0} is skipped, as {1}; to allow for its absence add {0}: {{}} to /plugins",
                      core::quote(name), explain_missing(name))));
  }
}

std::vector<Report> Instance::reports() const {
  std::unique_lock lock(mutex_);
  std::vector<Report> result = reports_;
  lock.unlock();
  const auto expect = [&](const std::string& name) {
    if (std::ranges::count(result, name, &Report::name) != 0) return;
    const bool enabled = config_.plugin(name).enabled;
    result.push_back({name, "", "", enabled ? Status::unavailable : Status::disabled,
                      enabled ? explain_not_found() : "the config sets \"enabled\" to false"});
  };
  if (devices().host == nullptr) expect("cpu");
  for (const auto& [name, plugin] : config_.plugins) expect(name);
  return result;
}

std::string Instance::explain_missing(std::string_view device_type) const {
  const std::scoped_lock lock(mutex_);
  const auto provides = [&](const Report& report) {
    if (device_type != core::any_gpu) {
      return report.name == device_type || report.device_type == device_type;
    }
    return !report.device_type.empty() && report.device_type != Device(Cpu{}).type();
  };
  core::Names causes;
  for (const Report& report : reports_) {
    if (report.is_hidden || !provides(report)) continue;
    const auto hidden = std::ranges::find_if(reports_, [&](const Report& other) {
      return other.is_hidden && other.name == report.name;
    });
    if (report.status == Status::loaded && hidden == reports_.end()) continue;
    std::string& cause = causes.emplace_back(
        text("its plugin {} is {}: {}", core::escaped(report.path), to_string(report.status),
             report.status == Status::loaded ? "but it does not provide that" : report.reason));
    if (hidden != reports_.end()) {
      cause +=
          text("; mend or remove it, as it takes the place of {}", core::escaped(hidden->path));
    }
  }
  return causes.empty() ? explain_not_found() : core::join(causes, "; ");
}

std::string Instance::explain_not_found() const {
  core::Names paths;
  for (const Folder& folder : folders_) paths.push_back(folder.path);
  return "no plugin for it was found; the folders searched were " +
         core::escaped(core::join(paths));
}

}  // namespace tenon::loader
