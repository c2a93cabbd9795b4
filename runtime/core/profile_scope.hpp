// ProfileScope: times one op, backward rule, copy or fused program for the running profiles.
#pragma once

#include "core/profiler.hpp"
#include "core/tensor.hpp"

namespace tenon::core {

/// It does nothing while no profile runs, or while a function is captured. Scopes nest on their
/// thread, and one that ends without `finish`, as that of a failed call does, is not recorded.
///
///     ProfileScope scope(runtime, name, device);
///     ...
///     scope.finish(inputs, outputs);
class ProfileScope {
 public:
  using TensorSpan = std::span<const TenonTensor* const>;

  /// `name` must outlive the scope. Each name gets a row, so there must be few of them.
  ProfileScope(const TenonRuntime& runtime, const char* name, DeviceState& device,
               Activity activity = Activity::op) {
    if (runtime.profiler()->is_on()) [[unlikely]] {
      begin(runtime, {&device, nullptr, activity, name}, device);
    }
  }
  /// For a copy, which `worker` carries out.
  ProfileScope(const TensorState& target, const TensorState& source, DeviceState& worker) {
    if (target.runtime->profiler()->is_on()) [[unlikely]] {
      begin(*target.runtime, {target.place, source.place, Activity::copy, "copy"}, worker);
    }
  }
  ProfileScope(const ProfileScope&) = delete;
  ProfileScope& operator=(const ProfileScope&) = delete;
  ~ProfileScope() {
    if (timing_ != nullptr) [[unlikely]] {
      leave();
    }
  }

  /// Whether the call is being timed.
  explicit operator bool() const noexcept { return timing_ != nullptr; }

  /// Notes that the call runs on the CPU, for want of a kernel on its device.
  void note_fallback() noexcept {
    if (timing_ != nullptr) timing_->costs.fallbacks = 1;
  }

  /// Notes whose kernel, engine, handler or compiler has carried the call out.
  void note_server(std::string_view plugin) noexcept {
    if (timing_ != nullptr) timing_->server = plugin;
  }

  /// Waits for the device, and records the call. Null tensors are skipped.
  void finish(TensorSpan reads, TensorSpan writes) {
    if (timing_ != nullptr) [[unlikely]] {
      record(reads, writes);
    }
  }

 private:
  struct Timing {
    Profiler& profiler;
    RowKey<std::string_view> key;
    DeviceState& worker;
    /// The one around it on its thread.
    Timing* outer;
    Clock::time_point start;
    /// What the recorded scopes inside have taken: all of them, and those of the same row.
    Clock::duration inside{};
    Clock::duration repeated{};
    Costs costs{};
    std::string_view server{};
  };

  void begin(const TenonRuntime& runtime, const RowKey<std::string_view>& key, DeviceState& worker);
  void record(TensorSpan reads, TensorSpan writes);
  void leave() noexcept;

  static thread_local Timing* innermost;

  std::unique_ptr<Timing> timing_;
};

}  // namespace tenon::core
