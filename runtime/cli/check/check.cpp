// `tenon check`: the conformance of a plugin.
#include <algorithm>
#include <set>

#include "../report.hpp"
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
    const Device& source = route.first;
    const Device& target = route.second;
    const std::pair<std::string, std::string> types(source.type(), target.type());
    return table.add("copies", to_string(source) + " to " + to_string(target), [&](Row& row) {
      check_copies(row, subject, source, target);
      // A handler within one type need not serve copies between two devices.
      const bool is_promised = std::ranges::count(subject.copies, types) != 0 &&
                               (types.first != types.second || source == target);
      if (row.faults.empty() && is_promised) check_copy_service(row, subject, source, target);
    });
  };
  return on_each("allocation", check_allocation) &&
         std::ranges::all_of(routes_of(subject), copies) && on_each("memory", check_memory) &&
         on_each("streams", check_streams);
}

/// Returns whether they are sound.
bool check_kernels_on(Table& table, const Subject& subject, const Op& op, const Device& device) {
  using Check = void (*)(Row&, const Subject&, const Op&, const Device&);
  const auto add = [&](const char* name, Check check) {
    return table.add(name, op.name + " on " + to_string(device),
                     [&](Row& row) { check(row, subject, op, device); });
  };
  const auto any_own = [&](const auto& property) {
    return std::ranges::any_of(op.kernels, [&](const OpKernel& kernel) {
      return kernel.is_own && kernel.device_type == device.type() && std::invoke(property, kernel);
    });
  };
  if (!add("kernel", check_kernels)) return false;
  if (op.effects) return true;
  bool sound = true;
  const bool has_inputs = !op.samples.front().inputs.empty();
  if (has_inputs && any_own(std::not_fn(&OpKernel::is_step)))
    sound &= add("constants", check_constants);
  if (any_own(&OpKernel::takes_program)) sound &= add("prologue", check_prologues);
  if (any_own(&OpKernel::takes_epilogue)) sound &= add("epilogue", check_epilogues);
  return sound;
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
    for (const Device& device : devices) sound &= check_kernels_on(table, subject, op, device);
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
  for (const auto& [check, run] :
       {std::pair("gradient", &check_gradients), std::pair("tangent", &check_tangents),
        std::pair("batch", &check_batches)}) {
    sound &= table.add(check, name, [&, body = run](Row& row) {
      // It would run the op without guard bytes.
      if (!sound) row.skipped = "the op has faults";
      if (sound) body(row, subject, op);
    });
  }
}

void check_engines(Table& table, const Subject& subject) {
  for (const Device& device : subject.own_devices) {
    const auto has_step = [&](const Op& op) {
      return op.dtypes_of(device, &OpKernel::is_step).bits() != 0;
    };
    if (std::ranges::none_of(subject.all_ops, has_step)) continue;
    table.add("programs", to_string(device),
              [&](Row& row) { check_programs(row, subject, device); });
  }
}

void check_compilers(Table& table, const Subject& subject, const std::vector<Op>& ops) {
  for (const std::string& type : subject.compilers) {
    const std::vector<Device> devices = subject.devices_of(type);
    if (devices.empty() || !subject.compilers_are_used) {
      table.add("compiler", type, [&](Row& row) {
        row.skipped =
            devices.empty() ? "no such device is usable" : "the config's /compilers leaves it out";
      });
      continue;
    }
    for (const Device& device : devices) {
      table.add("compiler", to_string(device),
                [&](Row& row) { check_compiler(row, subject, ops, device); });
    }
  }
}

constexpr std::array check_names{"allocation", "copies",     "memory",    "streams",
                                 "samples",    "kernel",     "constants", "prologue",
                                 "epilogue",   "definition", "gradient",  "tangent",
                                 "batch",      "programs",   "compiler",  "model"};

class Check final : public Command {
 public:
  Syntax syntax() override {
    return {
        "check",
        "Check that a backend, an op or a graph compiler keeps Tenon's rules",
        {{"PLUGIN", "A plugin's file, or the name of one that is found, such as cpu", &plugin_, "",
          true},
         {"--op", "Check only this op; may be given again", &ops_, "NAME"},
         {"--no-ops", "Check only the devices: memory, copies and streams", &no_ops_},
         {"--only", "Run only the check of this name, such as programs; may be given again", &only_,
          "CHECK"},
         {"--model", "Also hold this model against the CPU without the plugin", &model_, "FILE"},
         inputs_.files(),
         inputs_.shapes()}};
  }

  void run(const CommonOptions& options) const override {
    check_usage();
    Table table(only_);
    const Subject subject = find_subject(
        plugin_, options, {.log = [&table](const char* message) { table.log(message); }});
    // Every check needs host memory, so its absence is reported once.
    std::ignore = subject.runtime.memory_statistics(Cpu{});
    const std::vector<Op>& known = subject.compilers.empty() ? subject.ops : subject.all_ops;
    for (const std::string& name : ops_) {
      if (std::ranges::count(known, name, &Op::name) == 0) {
        throw std::runtime_error(subject.name + " has neither an op \"" + name +
                                 "\" nor a kernel for one");
      }
    }
    if ((!ops_.empty() || check_devices(table, subject)) && !no_ops_) {
      for (const Op& op : chosen(subject.ops)) check_op(table, subject, op);
      if (ops_.empty()) check_engines(table, subject);
      check_compilers(table, subject, chosen(subject.all_ops));
      if (model_) {
        table.add("model", *model_, [&](Row& row) { check_model(row, subject, *model_, inputs_); });
      }
    }
    table.finish(subject.name);
  }

 private:
  void check_usage() const {
    if (no_ops_ && (!ops_.empty() || model_))
      throw UsageError("--no-ops excludes --op and --model");
    if (inputs_.are_given() && !model_) throw UsageError("--input and --shape need --model");
    inputs_.check();
    for (const std::string& name : only_) {
      if (std::ranges::count(check_names, name) != 0) continue;
      throw UsageError("there is no check \"" + name + "\"; there are " +
                       joined(Json(check_names)));
    }
  }

  [[nodiscard]] std::vector<Op> chosen(std::vector<Op> ops) const {
    std::erase_if(
        ops, [&](const Op& op) { return !ops_.empty() && std::ranges::count(ops_, op.name) == 0; });
    return ops;
  }

  std::string plugin_;
  std::vector<std::string> ops_;
  bool no_ops_ = false;
  std::vector<std::string> only_;
  std::optional<std::string> model_;
  ModelInputs inputs_;
};

}  // namespace

std::unique_ptr<Command> make_check() { return std::make_unique<Check>(); }

}  // namespace tenon::cli
