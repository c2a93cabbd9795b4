// What a config or a call names and no plugin supplies: a misspelling, or why it is absent.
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

  core::Names types = found;
  for (const core::DeviceState* device : devices().all) types.emplace_back(device->name().type());
  for (const auto& [name, plugin] : config_.plugins) types.push_back(name);
  std::size_t index = 0;
  for (const Device& device : settings().devices.value_or(std::vector<Device>{})) {
    if (const std::string* meant = near_miss(device.type(), types)) {
      config_.fail(text("/devices/{}", index),
                   text("unknown type of device {}{}", core::quote(device.type()),
                        core::suggest(device.type(), {*meant})));
    }
    ++index;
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
  for (const Report& report : reports_) {
    if (report.name == device_type && report.status != Status::loaded) {
      return text("its plugin {} is {}: {}", report.path, to_string(report.status), report.reason);
    }
  }
  return explain_not_found();
}

std::string Instance::explain_not_found() const {
  core::Names paths;
  for (const Folder& folder : folders_) paths.push_back(folder.path);
  return "no plugin for it was found; the folders searched were " + core::join(paths);
}

}  // namespace tenon::loader
