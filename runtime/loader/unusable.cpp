// Kernels that no call could ever reach.
#include "loader/unusable.hpp"

#include <unordered_map>

#include "core/error.hpp"

namespace tenon::loader {
namespace {

using core::text;
using dispatch::KernelRecord;
using dispatch::OpRecord;
using OpsById = std::unordered_map<TenonOpId, const OpRecord*>;

// These give a reason, or empty text.

std::string unfit_for(const OpsById& ops, const KernelRecord& kernel) {
  const auto found = ops.find(kernel.id);
  if (found == ops.end()) return "";
  const OpRecord& op = *found->second;
  if (kernel.is_step() && !op.has(TENON_OP_ELEMENTWISE)) {
    return "it is a step, but the op is not elementwise; give it `run`";
  }
  if ((kernel.dtypes & op.dtypes) == 0) return "the op takes none of its dtypes";
  // A larger count may be meant for a later release of the op.
  if (op.version(kernel.argument_count, kernel.plugin) == nullptr &&
      kernel.argument_count < op.input_count + op.attribute_count) {
    return text("{} never had {} arguments", op.signature(), kernel.argument_count);
  }
  return "";
}

std::string unfit_for(std::span<core::DeviceState* const> devices, const KernelRecord& kernel) {
  for (const core::DeviceState* device : devices) {
    if (!core::same_type(kernel.device.raw(), device->name().raw()) || kernel.runs_on(*device)) {
      continue;
    }
    if (device->backend().run_program == nullptr) {
      return "it is a step, but the backend has no `run_program`";
    }
    return text("the backend's engine takes no step with `{}`",
                kernel.source != nullptr ? "source" : "tile");
  }
  return "";
}

std::string unfit_anywhere(const OpsById& ops, const KernelRecord& kernel) {
  if (kernel.for_any_gpu && kernel.tile != nullptr) return "a GPU takes no step with `tile`";
  if (ops.contains(kernel.id) || kernel.op_name.find('.') != std::string::npos) return "";
  core::Names known;
  known.reserve(ops.size());
  for (const auto& [id, op] : ops) known.emplace_back(op->name);
  std::ranges::sort(known);
  return "there is no such built-in op" + core::suggest(kernel.op_name, known);
}

}  // namespace

std::vector<Unusable> find_unusable(const dispatch::Dispatcher& runtime, TenonRegistry& added) {
  std::vector<Unusable> found;
  const auto note = [&](const KernelRecord& kernel, std::string reason) {
    const auto is_alike = [&](const Unusable& other) {
      return other.kernel->id == kernel.id && other.kernel->plugin == kernel.plugin &&
             other.reason == reason;
    };
    if (reason.empty() || std::ranges::any_of(found, is_alike)) return;
    found.push_back({&kernel, std::move(reason)});
  };
  const auto& entries = runtime.tables().ops;
  OpsById ops;
  for (const OpRecord& op : added.records().ops) ops.emplace(op.id, &op);
  std::vector<core::DeviceState*> devices = added.devices();
  for (const auto& entry : entries) {
    if (entry == nullptr) continue;
    for (const KernelRecord* earlier : entry->kernels) {
      note(*earlier, unfit_for(ops, *earlier));
      note(*earlier, unfit_for(devices, *earlier));
    }
  }

  for (const auto& entry : entries) {
    if (entry != nullptr && entry->op != nullptr) ops.emplace(entry->op->id, entry->op);
  }
  std::ranges::copy(runtime.devices().all, std::back_inserter(devices));
  for (const KernelRecord& kernel : added.records().kernels) {
    note(kernel, unfit_anywhere(ops, kernel));
    note(kernel, unfit_for(ops, kernel));
    note(kernel, unfit_for(devices, kernel));
  }
  return found;
}

}  // namespace tenon::loader
