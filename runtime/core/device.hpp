// One device of a runtime: its memory, and the queue on which each thread's work goes.
#pragma once

#include <tenon/c/stream.h>

#include <memory>
#include <mutex>

#include "core/allocator.hpp"

namespace tenon::core {

class DeviceState {
 public:
  DeviceState(const Backend& backend, std::int32_t index, MemoryLimits limits);

  [[nodiscard]] const Device& name() const noexcept { return name_; }
  [[nodiscard]] const Backend& backend() const noexcept { return backend_; }
  [[nodiscard]] bool is_host() const noexcept { return is_host_; }
  [[nodiscard]] Allocator& allocator() noexcept { return allocator_; }

  /// Fails in a forked child, unless this is the host's memory: drivers do not survive a fork.
  void check_usable() const {
    if (!is_host_ && backend_.inherited()) fail_inherited();
  }

  /// The calling thread's current queue.
  const std::shared_ptr<Queue>& queue();
  /// The calling thread's slot for late errors, which a stream that it has entered notes too.
  std::int32_t join_error_slot();
  /// After a wait for work that has used these slots.
  void raise_late_error(ErrorSlots slots) const {
    backend_.late_errors().raise(name_.index(), slots);
  }
  /// Waits for the default queue, if it was ever used.
  void drain() noexcept;

  /// A storage with one reference, ready to be written on the current queue.
  Storage* allocate(std::size_t bytes);
  [[nodiscard]] TenonBlock block_of(const void* memory) const;

 private:
  [[noreturn]] void fail_inherited() const;

  const Backend& backend_;
  Device name_;
  bool is_host_;
  // Made on first use, so that a device that is never used costs nothing.
  ForkSafeMutex default_queue_mutex_;
  std::atomic<bool> has_default_queue_ = false;
  std::shared_ptr<Queue> default_queue_;
  Allocator allocator_;
};

/// Drops one reference.
void release(Storage* storage) noexcept;

/// A link in a thread's stack of entered streams.
struct EnteredStream {
  EnteredStream* outer;
  const DeviceState* device;
  std::shared_ptr<Queue> queue;
  TenonStream* handle;
};

}  // namespace tenon::core
