// Devices by name, and the tags that stand for them at compile time.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <tenon/detail/handle.hpp>

namespace tenon {

/// Maps a tag type to a type of device. One specialisation adds a host's own tag:
///
///     template <> struct tenon::DeviceOf<MyGpu> { static constexpr const char* value = "cuda"; };
template <class Tag>
struct DeviceOf {};

template <class Tag>
concept DeviceTag = requires { std::string_view(DeviceOf<Tag>::value); };

/// A type of device and an index, such as "cpu" or "cuda:1". It need not exist.
class Device {
 public:
  Device(const char* name) : raw_(detail::result_of<tenon_device_parse>(name)) {}
  Device(const std::string& name) : Device(detail::whole_text(name)) {}
  constexpr explicit Device(const TenonDevice& raw) : raw_(raw) {}
  template <DeviceTag Tag>
  constexpr Device(Tag /*tag*/, std::int32_t index = 0) : raw_{{}, index} {
    constexpr std::string_view type = DeviceOf<Tag>::value;
    static_assert(type.size() < sizeof(raw_.type), "a device type has at most 11 characters");
    type.copy(raw_.type, type.size());
  }

  [[nodiscard]] constexpr std::string_view type() const { return raw_.type; }
  [[nodiscard]] constexpr std::int32_t index() const { return raw_.index; }
  [[nodiscard]] constexpr const TenonDevice& raw() const { return raw_; }

  /// Whether the device is of the tag's type.
  template <DeviceTag Tag>
  [[nodiscard]] constexpr bool is() const {
    return type() == DeviceOf<Tag>::value;
  }

  friend constexpr bool operator==(const Device& a, const Device& b) {
    return a.type() == b.type() && a.index() == b.index();
  }

 private:
  TenonDevice raw_;
};

struct Cpu {};
struct Cuda {};
struct Rocm {};

template <>
struct DeviceOf<Cpu> {
  static constexpr const char* value = "cpu";
};
template <>
struct DeviceOf<Cuda> {
  static constexpr const char* value = "cuda";
};
template <>
struct DeviceOf<Rocm> {
  static constexpr const char* value = "rocm";
};

inline std::string to_string(const Device& device) {
  if (device == Cpu{}) return "cpu";
  return std::string(device.type()) + ":" + std::to_string(device.index());
}

inline std::ostream& operator<<(std::ostream& out, const Device& device) {
  return out << to_string(device);
}

}  // namespace tenon
