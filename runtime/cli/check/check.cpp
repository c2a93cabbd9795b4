// `tenon check`: the conformance of a backend or op plugin.
#include <algorithm>
#include <set>

#include "checks.hpp"

namespace tenon::cli {
namespace {

/// The pairs of devices, source first, whose copies the plugin has a part in.
std::vector<std::pair<Device, Device>> routes_of(const Subject& subject) {
  std::set<std::pair<std::string, std::string>> types(subject.copies.begin(), subject.copies.end());
  for (const Device& device : subject.own_devices) {
    const std::string type(device.type());
    types.insert({{"cpu", type}, {type, "cpu"}, {type, type}});
  }
  std::vector<std::pair<Device, Device>> routes;
  for (const auto& [from, to] : types) {
    for (const Device& source : subject.devices_of(from)) {
      for (const Device& target : subject.devices_of(to)) routes.emplace_back(source, target);
    }
  }
  // The others may be composed of those to and from the host, which therefore go first.
  std::ranges::partition(
      routes, [](const auto& route) { return route.first == Cpu{} || route.second == Cpu{}; });
  return routes;
}

/// Returns whether tensors can be trusted to reach the devices and come back. Each check relies on
/// those before it, so the first that fails ends them.
bool check_devices(Table& table, const Subject& subject) {
  const auto on_each = [&](const char* name, void (*check)(Row&, const Place&)) {
    return std::ranges::all_of(subject.own_devices, [&](const Device& device) {
      return table.add(name, to_string(device),
                       [&](Row& row) { check(row, {subject.runtime, device}); });
    });
  };
  const auto copies = [&](const std::pair<Device, Device>& route) {
    return table.add("copies", to_string(route.first) + " to " + to_string(route.second),
                     [&](Row& row) { check_copies(row, subject, route.first, route.second); });
  };
  return on_each("allocation", check_allocation) &&
         std::ranges::all_of(routes_of(subject), copies) && on_each("memory", check_memory) &&
         on_each("streams", check_streams);
}

void check_op(Table& table, const Subject& subject, const Op& op) {
  if (op.samples.empty()) {
    table.add("samples", op.name, [](Row& /*row*/) {
      throw Fault("it declares no samples, so nothing of it can be checked");
    });
    return;
  }
  std::set<std::string> types;
  for (const OpKernel& kernel : op.kernels) {
    if (kernel.is_own) types.insert(kernel.device_type);
  }
  bool sound = true;
  for (const std::string& type : types) {
    const std::vector<Device> devices = subject.devices_of(type);
    for (const Device& device : devices) {
      sound &= table.add("kernel", op.name + " on " + to_string(device),
                         [&](Row& row) { check_kernels(row, subject, op, device); });
    }
    if (!devices.empty()) continue;
    table.add("kernel", (op.name + " on ").append(type),
              [](Row& row) { row.skipped = "no such device is usable"; });
  }
  if (!op.is_own) return;
  const Device& chosen = subject.chosen_device;
  const std::string name = chosen == Cpu{} ? op.name : op.name + " on " + to_string(chosen);
  if (op.defined) {
    sound &= table.add("definition", name, [&](Row& row) { check_definition(row, subject, op); });
  }
  table.add("gradient", name, [&](Row& row) {
    // It would run the op without guard bytes.
    if (!sound) row.skipped = "the op has faults";
    if (sound) check_gradients(row, subject, op);
  });
}

class Check final : public Command {
 public:
  Syntax syntax() override {
    return {"check",
            "Check that a backend or op plugin keeps Tenon's rules",
            {{"PLUGIN", "A plugin's file, or the name of one that is found, such as cpu", &plugin_,
              "", true},
             {"--op", "Check only this op; may be given again", &ops_, "NAME"},
             {"--no-ops", "Check only the devices: memory, copies and streams", &no_ops_}}};
  }

  void run(const CommonOptions& options) const override {
    if (no_ops_ && !ops_.empty()) throw UsageError("--no-ops and --op exclude each other");
    Subject subject = find_subject(plugin_, options);
    if (no_ops_) subject.ops.clear();
    // Every check needs host memory, so its absence is reported once.
    std::ignore = subject.runtime.memory_statistics(Cpu{});
    Table table;
    for (const std::string& name : ops_) {
      if (std::ranges::count(subject.ops, name, &Op::name) == 0) {
        throw std::runtime_error(subject.name + " has neither an op \"" + name +
                                 "\" nor a kernel for one");
      }
    }
    if (!ops_.empty() || check_devices(table, subject)) {
      for (const Op& op : subject.ops) {
        if (ops_.empty() || std::ranges::count(ops_, op.name) != 0) check_op(table, subject, op);
      }
    }
    table.finish(subject.name);
  }

 private:
  std::string plugin_;
  std::vector<std::string> ops_;
  bool no_ops_ = false;
};

}  // namespace

std::unique_ptr<Command> make_check() { return std::make_unique<Check>(); }

}  // namespace tenon::cli
