// A registered backend, and the names of its devices.
#pragma once

#include <tenon/c/backend.h>

#include <cstring>
#include <mutex>
#include <string_view>
#include <tenon/device.hpp>

#include "core/fork.hpp"
#include "core/late_errors.hpp"

namespace tenon::core {

/// This type of device stands for every backend that compiles source text.
inline constexpr std::string_view any_gpu = "gpu";

/// Reads "TYPE" or "TYPE:INDEX", in any letter case.
Device device_named(std::string_view name);
/// Device 0 of a type, whose name must be valid as it stands.
Device device_of_type(const char* type);
/// A device from the C ABI, whose name may lack its end or its padding.
Device checked_device(const TenonDevice& device);

/// For checked devices, whose padding is zero.
inline bool same_type(const TenonDevice& a, const TenonDevice& b) {
  return std::memcmp(a.type, b.type, sizeof(a.type)) == 0;
}

/// Owns a backend's state.
class Backend : public TenonBackend {
 public:
  explicit Backend(const TenonBackend& table) noexcept : TenonBackend(table) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend() {
    if (destroy != nullptr) destroy(state);
  }

  /// Fails if a function that it needs is missing.
  void validate() const;

  [[nodiscard]] bool queues_work() const noexcept { return stream_new != nullptr; }
  /// Whether it was made by the process that this one was forked from.
  [[nodiscard]] bool inherited() const noexcept { return generation_ != fork_generation(); }
  /// Guards what is known of the order of work on its queues.
  [[nodiscard]] std::mutex& order_mutex() const noexcept { return order_mutex_; }
  [[nodiscard]] LateErrors& late_errors() const noexcept { return late_errors_; }

  // These are set before its devices are published.
  std::string_view plugin;
  /// Which steps its engine takes.
  bool takes_tiles = false;
  bool takes_source = false;

 private:
  unsigned generation_ = fork_generation();
  mutable std::mutex order_mutex_;
  mutable LateErrors late_errors_{*this};
};

}  // namespace tenon::core
