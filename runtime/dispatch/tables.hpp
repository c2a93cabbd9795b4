// The op, kernel and copy tables, and the layer of a runtime that holds them.
#pragma once

#include <tenon/c/compiler.h>
#include <tenon/c/format.h>

#include <deque>
#include <memory>
#include <vector>

#include "core/memo.hpp"
#include "core/runtime.hpp"
#include "dispatch/records.hpp"

namespace tenon::dispatch {

class Call;

struct FormatRecord {
  std::string name;
  std::string extension;
  /// Its texts were only lent.
  TenonFormat functions;
};

struct CompilerRecord {
  CompilerRecord(std::string_view plugin_name, const Device& served,
                 const TenonGraphCompiler& given)
      : plugin(plugin_name), device(served), functions(given) {}

  std::string_view plugin;
  Device device;
  /// Its text was only lent.
  TenonGraphCompiler functions;
  /// Whether a failure of its has been reported.
  mutable std::atomic<bool> warned = false;
};

/// All that one plugin adds to the tables, which point into it.
struct Records {
  std::deque<OpRecord> ops;
  std::deque<KernelRecord> kernels;
  std::deque<CopyRecord> copies;
  std::deque<FormatRecord> formats;
  std::deque<CompilerRecord> compilers;
};

/// A kernel that can serve some dtype.
struct Choice {
  const KernelRecord* kernel;
  /// The dtype in which it then works.
  DType working;
  /// The op as the kernel knows it.
  const TenonOp* version;
};

struct OpEntry {
  /// Null while there are only kernels, whose op a later plugin may bring.
  const OpRecord* op = nullptr;
  /// By falling priority.
  std::vector<const KernelRecord*> kernels;
  /// What to try, in order, for each dtype; and last, for a call that has none.
  std::array<std::vector<Choice>, all_dtypes.size() + 1> choices;

  [[nodiscard]] const std::vector<Choice>& choices_for(std::optional<DType> dtype) const noexcept {
    return dtype ? choices[static_cast<std::size_t>(*dtype)] : choices.back();
  }
};

/// Never changed once published. Versions share the entries that they have in common.
struct Tables {
  std::vector<std::shared_ptr<const OpEntry>> ops;  // By id.
  std::vector<const CopyRecord*> copies;            // In the order in which to try them.
  std::vector<const FormatRecord*> formats;         // Likewise.
  std::vector<const CompilerRecord*> compilers;     // Likewise, those that the config allows.
};

/// What the definition of an op would take on a device.
struct RoundTrips {
  /// How many of its ops would go to the host and back.
  int count = 0;
  /// Whether it cannot run on the host, as when one of them has a kernel on the device alone.
  bool needs_device = false;
};

class Dispatcher : public TenonRuntime {
 public:
  static Dispatcher& of(TenonRuntime* runtime) { return *static_cast<Dispatcher*>(runtime); }

  [[nodiscard]] const Tables& tables() const noexcept { return *tables_; }

  /// The entry of a registered op. Any other id is an error.
  [[nodiscard]] const OpEntry& entry(TenonOpId id) const {
    const auto& ops = tables().ops;
    if (id >= ops.size() || ops[id] == nullptr || ops[id]->op == nullptr) fail_unknown(id);
    return *ops[id];
  }

  /// A plugin's effects may reach beyond a graph, as by starting MPI. A file cannot decide that.
  void check_allowed_in_file(const OpRecord& op) const;
  /// An op that passes that check. Its name is not interned.
  [[nodiscard]] const OpRecord& op_for_file(std::string_view name) const;

  /// Whether a call of a defined op should go to the host at once, because the ops of its
  /// definition would go there one by one. It takes a tracer, which is above this layer, to find
  /// out.
  [[nodiscard]] virtual bool falls_back_whole(const Call& call) const = 0;
  [[nodiscard]] core::Memo<RoundTrips>& round_trips() noexcept { return round_trips_; }

 protected:
  using TenonRuntime::TenonRuntime;

  /// Adds all of a plugin's records and devices, or on an error none. One caller at a time.
  /// Records that were `due_earlier` override none of the same priority.
  void extend(const Records& records, const std::vector<core::DeviceState*>& devices,
              bool due_earlier);

 private:
  [[noreturn]] void fail_unknown(TenonOpId id) const;

  core::Published<Tables> tables_;
  core::Memo<RoundTrips> round_trips_;
};

}  // namespace tenon::dispatch
