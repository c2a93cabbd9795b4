// One device of a runtime: its memory, and the queue on which each thread's work goes.
#include "core/device.hpp"

#include "core/derived.hpp"
#include "core/error.hpp"
#include "core/thread_state.hpp"

namespace tenon::core {
namespace {

Device device_name(const Backend& backend, std::int32_t index) {
  TenonDevice name = device_of_type(backend.device_type).raw();
  name.index = index;
  return Device(name);
}

/// For memory that is the host's, or none. Apart from `release`, which then needs no stack frame.
[[gnu::noinline]] void end_loan(Storage* storage) noexcept {
  // The host may reuse its memory as soon as the last tensor is gone.
  if (storage->bytes != 0) {
    tenon_error_free(guard([&] { storage->uses.settle(storage->device->backend()); }));
  }
  if (storage->has_lent_handle) storage->device->allocator().handles()->remove(storage->data);
  if (storage->deleter != nullptr) storage->deleter(storage->deleter_state);
  delete storage;
}

}  // namespace

DeviceState::DeviceState(const Backend& backend, std::int32_t index, MemoryLimits limits)
    : backend_(backend),
      name_(device_name(backend, index)),
      is_host_(name_.is<Cpu>()),
      allocator_(backend, name_, limits) {}

const std::shared_ptr<Queue>& DeviceState::queue() {
  check_usable();
  for (const auto* entered = thread_state.entered_stream; entered != nullptr;
       entered = entered->outer) {
    if (entered->device == this) return entered->queue;
  }
  if (!has_default_queue_.load(std::memory_order_acquire)) {
    auto made = std::make_shared<Queue>(backend_, name_.index());
    const std::scoped_lock lock(default_queue_mutex_);
    if (default_queue_ == nullptr) default_queue_.swap(made);
    has_default_queue_.store(true, std::memory_order_release);
  }
  return default_queue_;
}

std::int32_t DeviceState::join_error_slot() {
  const std::int32_t slot = backend_.late_errors().join_slot();
  const std::shared_ptr<Queue>& current = queue();
  if (!has_default_queue_.load(std::memory_order_acquire) || current != default_queue_) {
    current->error_slots |= ErrorSlots{1} << slot;
  }
  return slot;
}

void DeviceState::drain() noexcept {
  if (default_queue_ != nullptr) tenon_error_free(guard([&] { default_queue_->synchronize(); }));
}

Storage* DeviceState::allocate(std::size_t bytes) {
  check_usable();
  const std::shared_ptr<Queue>* current = backend_.queues_work() ? &queue() : nullptr;
  Storage* storage =
      bytes == 0 ? new Storage
                 : allocator_.allocate(bytes, current != nullptr ? current->get() : nullptr);
  storage->device = this;
  if (current != nullptr) {
    detail::Owner owner(storage, release);
    storage->uses.write(*current);
    storage->error_slots.store(0, std::memory_order_relaxed);
    owner.dismiss();
  }
  return storage;
}

TenonBlock DeviceState::block_of(const void* memory) const {
  const Handles* const handles = allocator_.handles();
  return handles != nullptr ? handles->find(memory) : TenonBlock{const_cast<void*>(memory), 0};
}

void DeviceState::fail_inherited() const {
  fail(ErrorCode::unavailable, "{} cannot be used in a forked child; only cpu can", name_);
}

void release(Storage* storage) noexcept {
  if (!storage->references.drop()) return;
  DeviceState& device = *storage->device;
  // The memory is the parent's, and only its driver could free it.
  if (!device.is_host() && device.backend().inherited()) return;
  if (storage->derived.load(std::memory_order_relaxed) != nullptr) [[unlikely]] {
    release_derived(*storage);
  }
  if (storage->capacity != 0) return device.allocator().recycle(storage);
  end_loan(storage);
}

}  // namespace tenon::core
