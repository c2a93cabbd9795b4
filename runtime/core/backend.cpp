// A registered backend, and the names of its devices.
#include "core/backend.hpp"

#include <array>
#include <charconv>

#include "core/error.hpp"
#include "core/names.hpp"

namespace tenon::core {
namespace {

bool is_device_type(std::string_view type) {
  return type.size() < sizeof(TenonDevice::type) && is_identifier(type) && type == lower_case(type);
}

}  // namespace

Device device_named(std::string_view name) {
  const std::size_t colon = std::min(name.find(':'), name.size());
  const std::string type = lower_case(name.substr(0, colon));
  TenonDevice device{};
  bool valid = is_device_type(type);
  if (valid && colon < name.size()) {
    const char* end = name.data() + name.size();
    const auto [rest, error] = std::from_chars(&name[colon] + 1, end, device.index);
    valid = error == std::errc{} && rest == end && name[colon + 1] != '-';
  }
  if (!valid) {
    fail(ErrorCode::invalid_argument,
         R"({} is not a device; expected a type and perhaps an index, such as "cpu" or "cuda:0")",
         quote(name));
  }
  type.copy(device.type, type.size());
  return Device(device);
}

Device device_of_type(const char* type) {
  if (!is_device_type(required_text(type, "the device type"))) {
    fail(ErrorCode::plugin,
         "the device type {} is not 1 to 11 lower-case letters, digits and underscores",
         quote(type));
  }
  return device_named(type);
}

Device checked_device(const TenonDevice& device) {
  TenonDevice result{{}, device.index};
  for (std::size_t i = 0; i + 1 < sizeof(device.type) && device.type[i] != '\0'; ++i) {
    result.type[i] = device.type[i];
  }
  return Device(result);
}

void Backend::validate() const {
  constexpr int most_devices = 1024;
  if (device_count < 1 || device_count > most_devices) {
    fail(device_count == 0 ? ErrorCode::unavailable : ErrorCode::plugin,
         "its backend has {} devices", device_count);
  }
  if (allocate == nullptr || deallocate == nullptr) {
    fail(ErrorCode::plugin, "its backend lacks allocate or deallocate");
  }
  const std::array given{stream_new != nullptr,         stream_destroy != nullptr,
                         stream_synchronize != nullptr, stream_wait != nullptr,
                         event_record != nullptr,       event_done != nullptr,
                         event_synchronize != nullptr,  event_destroy != nullptr};
  if (std::ranges::find(given, !queues_work()) != given.end()) {
    fail(ErrorCode::plugin, "its backend has some of the stream and event functions, but not all");
  }
  if (device_of_type(device_type).type() == any_gpu) {
    fail(ErrorCode::plugin, "the device type \"gpu\" stands for all GPUs; choose another");
  }
  if (memory_is_handles != 0 && deallocate_part != nullptr) {
    fail(ErrorCode::plugin, "its backend's memory is handles, so it cannot have deallocate_part");
  }
  if (device_of_type(device_type).is<Cpu>() &&
      (queues_work() || device_count != 1 || memory_is_handles != 0)) {
    fail(ErrorCode::plugin, "a backend for cpu must have one device, addresses and no streams");
  }
}

}  // namespace tenon::core

TenonError* tenon_device_parse(const char* name, TenonDevice* result) {
  using namespace tenon::core;
  return tenon::guard(
      [&] { required(result, "result") = device_named(required_text(name, "name")).raw(); });
}
