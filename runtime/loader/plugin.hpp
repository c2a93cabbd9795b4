// One plugin in one runtime: what it registers, and the state that it hands over.
#pragma once

#include <deque>
#include <set>
#include <string>

#include "config/config.hpp"
#include "dispatch/tables.hpp"

/// It gathers a plugin's registrations, and holds them for as long as the runtime lives.
struct TenonRegistry {
 public:
  /// Only the runtime's own ops may have names without a vendor.
  TenonRegistry(TenonRuntime& runtime, const tenon::config::Config& config, std::string name,
                bool is_builtin)
      : runtime_(runtime), config_(config), name_(std::move(name)), is_builtin_(is_builtin) {}
  TenonRegistry(const TenonRegistry&) = delete;
  TenonRegistry& operator=(const TenonRegistry&) = delete;
  ~TenonRegistry() { destroy_state(); }

  /// Runs the plugin's own code, and checks that it knew all its config keys.
  void initialize(const TenonPlugin& plugin);
  /// A runtime does this for every plugin before it destroys any, since the state of one may hold
  /// tensors on the devices of another.
  void destroy_state() noexcept;

  [[nodiscard]] TenonRuntime& runtime() const noexcept { return runtime_; }
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const tenon::dispatch::Records& records() const noexcept { return records_; }
  [[nodiscard]] std::vector<tenon::core::DeviceState*> devices();

  void own(void* state, void (*destroy)(void*));
  TenonValue option(const TenonOption& option);
  const void* object(std::string_view name, std::size_t bytes);
  void set_share(const TenonShare& share);
  void add(const TenonOp& op);
  void add(const TenonKernel& kernel) { records_.kernels.emplace_back(kernel, name_); }
  void add(const TenonCopyHandler& handler) { records_.copies.emplace_back(handler, name_); }
  void add(const TenonBackend& backend);
  void add(const TenonFormat& format);
  void add(const TenonGraphCompiler& compiler);

  /// Remembers the first registration that failed, so that ignoring the error cannot leave the
  /// plugin half registered.
  void note_failure(const TenonError* error) noexcept;

 private:
  using Owned = std::unique_ptr<void, void (*)(void*)>;

  void choose_steps(std::uint32_t abi_version);

  TenonRuntime& runtime_;
  const tenon::config::Config& config_;
  std::string name_;
  bool is_builtin_;
  std::set<std::string> asked_;
  std::set<std::string> asked_objects_;
  std::unique_ptr<TenonError, void (*)(TenonError*)> failure_{nullptr, tenon_error_free};
  tenon::dispatch::Records records_;
  // Destroyed from the bottom up.
  std::vector<Owned> backend_states_;
  std::vector<std::unique_ptr<tenon::core::Backend>> backends_;
  std::deque<tenon::core::DeviceState> devices_;
  std::vector<Owned> owned_;
};
