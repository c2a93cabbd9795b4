// The lowest layer of a runtime: its lifetime, settings, log and devices.
#include "core/runtime.hpp"

#include <cstdio>

#include "core/error.hpp"
#include "core/profiler.hpp"
#include "core/thread_state.hpp"

using namespace tenon;
using namespace tenon::core;

namespace {

DeviceState* find(const std::vector<DeviceState*>& devices, const Device& name) {
  for (DeviceState* device : devices) {
    if (device->name().index() == name.index() && same_type(device->name().raw(), name.raw())) {
      return device;
    }
  }
  return nullptr;
}

/// The first listed device that is present. Processes that share the machine take the listed
/// devices of its type in turn.
DeviceState* choose_default(const std::vector<DeviceState*>& usable, const Settings& settings) {
  std::vector<DeviceState*> peers;
  for (const Device& name : settings.devices.value_or(std::vector<Device>{})) {
    DeviceState* device = find(usable, name);
    if (device != nullptr && (peers.empty() || peers[0]->name().type() == name.type())) {
      peers.push_back(device);
    }
  }
  const auto turn = static_cast<std::size_t>(settings.share ? settings.share->index : 0);
  return peers.empty() ? nullptr : peers[turn % peers.size()];
}

}  // namespace

void Log::write(const char* label, const std::string& message) const {
  if (write_ != nullptr) {
    write_(state_.get(), message.c_str());
  } else {
    std::ignore = std::fprintf(stderr, "tenon: %s%s\n", label, message.c_str());
  }
}

TenonRuntime::TenonRuntime(Settings settings, Log log)
    : settings_(std::move(settings)),
      log_(std::move(log)),
      profiler_(std::make_shared<Profiler>()) {}

DeviceState& TenonRuntime::device(const TenonDevice* name) {
  const DeviceTable& table = devices();
  if (name == nullptr) return table.preferred != nullptr ? *table.preferred : host();
  const Device wanted = checked_device(*name);
  DeviceState* found = find(table.usable, wanted);
  if (found != nullptr) return *found;
  wake(wanted.type());
  found = find(devices().usable, wanted);
  if (found == nullptr) fail_missing(wanted);
  return *found;
}

DeviceState& TenonRuntime::host() const {
  DeviceState* host = devices().host;
  if (host == nullptr) fail_missing(Cpu{});
  return *host;
}

const DeviceTable& TenonRuntime::prepare(const std::vector<DeviceState*>& added) {
  DeviceTable table = devices();
  for (DeviceState* device : added) {
    if (find(table.all, device->name()) != nullptr) {
      fail(ErrorCode::plugin, "there is a backend for {} already", device->name().type());
    }
    table.all.push_back(device);
    if (device->is_host()) table.host = device;
    if (device->is_host() || !settings_.devices ||
        std::ranges::count(*settings_.devices, device->name()) != 0) {
      table.usable.push_back(device);
    }
  }
  table.preferred = choose_default(table.usable, settings_);
  return devices_.prepare(std::move(table));
}

void TenonRuntime::end() noexcept {
  // In a forked child, plugins' threads and drivers are gone, and tearing them down could hang.
  if (generation_ != fork_generation()) return;
  // Plugins may take and drop references while they are destroyed.
  references_.reset(INT64_MAX / 2);
  if (const auto report = std::exchange(profiler_->report_at_end, nullptr)) {
    tenon_error_free(guard(report));
  }
  delete this;
}

void TenonRuntime::fail_disabled(DType dtype) const {
  if (thread_state.op_depth > 0) return;
  fail(ErrorCode::dtype, "{} is disabled by the config's /dtypes/disabled", dtype);
}

void TenonRuntime::fail_missing(const Device& name) const {
  const DeviceTable& table = devices();
  if (find(table.all, name) != nullptr) {
    fail(ErrorCode::unavailable, "{} is not in the config's /devices", name);
  }
  const auto count = std::ranges::count(table.all, name.type(),
                                        [](const DeviceState* d) { return d->name().type(); });
  if (count != 0) {
    fail(ErrorCode::unavailable, "there is no {}: the {} backend has {} device{}", name,
         name.type(), count, count == 1 ? "" : "s");
  }
  fail(ErrorCode::unavailable, "{} is unavailable: {}", name, explain_missing(name.type()));
}

void tenon_runtime_retain(TenonRuntime* runtime) {
  if (runtime != nullptr) runtime->retain();
}

void tenon_runtime_release(TenonRuntime* runtime) {
  if (runtime != nullptr) runtime->release();
}

TenonDevice tenon_runtime_default_device(TenonRuntime* runtime) {
  const DeviceState* preferred = runtime != nullptr ? runtime->devices().preferred : nullptr;
  return preferred != nullptr ? preferred->name().raw() : Device(Cpu{}).raw();
}

TenonDType tenon_runtime_default_dtype(TenonRuntime* runtime, TenonKind kind) {
  return static_cast<TenonDType>(runtime != nullptr
                                     ? runtime->settings().default_dtype(kind_of(kind))
                                     : Settings{}.default_dtype(kind_of(kind)));
}

TenonError* tenon_memory_statistics(TenonRuntime* runtime, const TenonDevice* device,
                                    TenonMemoryStatistics* result) {
  return guard([&] {
    auto statistics = required(runtime, "runtime").device(device).allocator().statistics();
    statistics.size = std::min(read_sized(result, "result").size, sizeof(statistics));
    std::memcpy(result, &statistics, statistics.size);
  });
}

TenonError* tenon_memory_trim(TenonRuntime* runtime, const TenonDevice* device) {
  return guard([&] {
    DeviceState& state = required(runtime, "runtime").device(device);
    state.check_usable();
    state.allocator().trim();
  });
}
