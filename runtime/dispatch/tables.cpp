// The op, kernel and copy tables, and the layer of a runtime that holds them.
#include "dispatch/tables.hpp"

#include "core/error.hpp"
#include "dispatch/op_names.hpp"

namespace tenon::dispatch {
namespace {

/// Puts a record before all whose priority is not higher.
template <class Record>
void insert_by_priority(std::vector<const Record*>& records, const Record& added) {
  const auto place = std::ranges::find_if(
      records, [&](const Record* other) { return other->priority <= added.priority; });
  records.insert(place, &added);
}

/// Replaces an entry, which readers may be using, by a copy to change.
OpEntry& rewrite(Tables& tables, TenonOpId id) {
  if (id >= tables.ops.size()) tables.ops.resize(id + 1);
  const auto copy = std::make_shared<OpEntry>(tables.ops[id] ? *tables.ops[id] : OpEntry{});
  tables.ops[id] = copy;
  return *copy;
}

}  // namespace

void Dispatcher::extend(const Records& records, const std::vector<core::DeviceState*>& devices) {
  Tables next = tables();
  for (const OpRecord& op : records.ops) {
    OpEntry& entry = rewrite(next, op.id);
    if (entry.op != nullptr) {
      core::fail(ErrorCode::plugin, "the op \"{}\" is registered already, by {}", op.name,
                 entry.op->plugin);
    }
    entry.op = &op;
  }
  for (const KernelRecord& kernel : records.kernels) {
    insert_by_priority(rewrite(next, kernel.id).kernels, kernel);
  }
  for (const CopyRecord& handler : records.copies) insert_by_priority(next.copies, handler);

  const core::DeviceTable& next_devices = prepare(devices);
  // Devices last, so that whoever finds a new device also finds its kernels.
  tables_.publish(tables_.prepare(std::move(next)));
  publish(next_devices);
}

void Dispatcher::fail_unknown(TenonOpId id) const {
  const std::string name = name_of(id);
  core::Names known;
  for (const auto& entry : tables().ops) {
    if (entry != nullptr && entry->op != nullptr) known.emplace_back(entry->op->name);
  }
  const std::string hint = core::suggest(name, known);
  core::fail(ErrorCode::not_found, "there is no op \"{}\"{}", name,
             hint.empty() ? "; load the plugin that has it" : hint);
}

}  // namespace tenon::dispatch
