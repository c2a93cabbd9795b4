// The parts of a config that stay in force while a runtime works.
#pragma once

#include <tenon/c/plugin.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <tenon/device.hpp>
#include <vector>

#include "core/dtype.hpp"

namespace tenon::core {

/// In bytes, for each device of a backend.
struct MemoryLimits {
  std::uint64_t memory = UINT64_MAX;
  /// Without one, the allocator chooses.
  std::optional<std::uint64_t> cache;
};

enum class Fallback : std::uint8_t { allow, warn, error };
inline constexpr std::array fallback_names{"allow", "warn", "error"};

/// An entry of the config's "devices".
struct DeviceChoice {
  /// Its type may be "gpu".
  Device device;
  /// Without an index, it stands for every device of the type.
  bool has_index;
};

struct Settings {
  /// The usable devices, best first. Without a list, all are usable.
  std::optional<std::vector<DeviceChoice>> devices;
  /// The plugins whose graph compilers are used, in order. Without a list, all are.
  std::optional<std::vector<std::string>> compilers;
  /// By Kind.
  std::array<DType, 4> default_dtypes{DType::bool_, DType::int64, DType::float32, DType::complex64};
  DTypeSet disabled_dtypes;
  Fallback fallback = Fallback::warn;
  /// Is set, if at all, while the runtime starts, and before any backend.
  std::optional<TenonShare> share;

  [[nodiscard]] DType default_dtype(Kind kind) const {
    return default_dtypes[static_cast<std::size_t>(kind)];
  }
};

}  // namespace tenon::core
