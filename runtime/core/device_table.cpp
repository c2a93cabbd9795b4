// A runtime's devices: which the config allows, which is the default, and what a name stands for.
#include "core/device_table.hpp"

#include "core/error.hpp"

namespace tenon::core {
namespace {

bool has_type(const DeviceState& device, std::string_view type) {
  return type == any_gpu ? device.backend().launch != nullptr : device.name().type() == type;
}

/// Processes that share the machine take the devices of the first one's type in turn.
DeviceState* take_turn(std::vector<DeviceState*> devices, const Settings& settings) {
  if (devices.empty()) return nullptr;
  const std::string_view type = devices.front()->name().type();
  std::erase_if(devices, [&](const DeviceState* device) { return !has_type(*device, type); });
  const auto turn = static_cast<std::size_t>(settings.share ? settings.share->index : 0);
  return devices[turn % devices.size()];
}

}  // namespace

void DeviceTable::add(const std::vector<DeviceState*>& added, const Settings& settings) {
  for (DeviceState* device : added) {
    if (std::ranges::count(all, device->name(), &DeviceState::name) != 0) {
      fail(ErrorCode::plugin, "there is a backend for {} already", device->name().type());
    }
    all.push_back(device);
    if (device->is_host()) host = device;
  }
  usable = all;
  if (settings.devices) {
    // A device that is listed twice gets two turns.
    std::vector<DeviceState*> listed;
    for (const DeviceChoice& choice : *settings.devices) {
      std::ranges::copy(chosen_by(choice), std::back_inserter(listed));
    }
    preferred = take_turn(listed, settings);
    if (host != nullptr) listed.push_back(host);
    usable.clear();
    for (DeviceState* device : listed) {
      if (std::ranges::find(usable, device) == usable.end()) usable.push_back(device);
    }
  }
  gpus = usable;
  std::erase_if(gpus, [](const DeviceState* device) { return !has_type(*device, any_gpu); });
  const bool prefers_gpu = preferred != nullptr && has_type(*preferred, any_gpu);
  const DeviceState* first = prefers_gpu ? preferred : take_turn(gpus, settings);
  std::ranges::rotate(gpus, std::ranges::find(gpus, first));
}

DeviceState* DeviceTable::find(const Device& name) const {
  for (DeviceState* device : usable) {
    if (device->name().index() == name.index() && same_type(device->name().raw(), name.raw())) {
      return device;
    }
  }
  const auto index = static_cast<std::size_t>(name.index());
  return name.type() == any_gpu && index < gpus.size() ? gpus[index] : nullptr;
}

std::vector<DeviceState*> DeviceTable::chosen_by(const DeviceChoice& choice) const {
  std::vector<DeviceState*> chosen;
  for (std::int32_t index = 0; DeviceState * device : all) {
    if (!has_type(*device, choice.device.type())) continue;
    if (index++ == choice.device.index() || !choice.has_index) chosen.push_back(device);
  }
  return chosen;
}

}  // namespace tenon::core
