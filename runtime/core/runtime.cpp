// The lowest layer of a runtime: its lifetime, settings, log and devices.
#include "core/runtime.hpp"

#include <cstdio>

#include "core/error.hpp"
#include "core/escape.hpp"
#include "core/profiler.hpp"
#include "core/thread_state.hpp"

using namespace tenon;
using namespace tenon::core;

void Log::write(const char* label, const std::string& message, std::string_view newline) const {
  if (write_ != nullptr) {
    write_(state_.get(), message.c_str());
  } else {
    std::ignore = std::fprintf(stderr, "tenon: %s%s\n", label, escaped(message, newline).c_str());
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
  DeviceState* found = table.find(wanted);
  if (found != nullptr) return *found;
  wake(wanted.type() == any_gpu ? "" : wanted.type());
  found = devices().find(wanted);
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
  table.add(added, settings_);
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
  if (name.type() == any_gpu && !table.gpus.empty()) {
    fail(ErrorCode::unavailable, "there is no {}: the runtime has {} usable GPU{}", name,
         table.gpus.size(), table.gpus.size() == 1 ? "" : "s");
  }
  if (!table.chosen_by({name, name.type() != any_gpu}).empty()) {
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
