// A runtime's devices: which the config allows, which is the default, and what a name stands for.
#pragma once

#include <vector>

#include "core/device.hpp"
#include "core/settings.hpp"

namespace tenon::core {

struct DeviceTable {
  /// Takes in a backend's devices. A second backend for a type is an error.
  void add(const std::vector<DeviceState*>& added, const Settings& settings);

  /// A usable device, or null. "gpu:N" counts in `gpus`.
  [[nodiscard]] DeviceState* find(const Device& name) const;
  /// What an entry of the config stands for, among all devices.
  [[nodiscard]] std::vector<DeviceState*> chosen_by(const DeviceChoice& choice) const;

  std::vector<DeviceState*> all;
  /// Those that the config allows, in its order.
  std::vector<DeviceState*> usable;
  /// The usable GPUs, from the one that this process should take.
  std::vector<DeviceState*> gpus;
  DeviceState* host = nullptr;
  DeviceState* preferred = nullptr;
};

}  // namespace tenon::core
