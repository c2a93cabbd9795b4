// Moves bytes between a device and the host, and between devices.
//
// The host's memory is pageable, which a device cannot reach by itself. So the bytes pass through
// pinned buffers in chunks, and the host copies one chunk while the device copies another.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <deque>
#include <mutex>

#include "backend/gpu.hpp"

namespace tenon::gpu {
namespace {

/// The end of a queued copy, or nothing.
class Completion {
 public:
  Completion(Driver& driver, int device) : driver_(driver), device_(device) {}
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;
  ~Completion() { settle(); }

  /// Queues a copy and stands for it. It must have stood for nothing.
  void copy(Queue queue, Direction direction, void* target, const void* source, std::size_t bytes) {
    driver_.copy(queue, direction, target, source, bytes);
    try {
      event_ = driver_.record(queue);
    } catch (...) {
      // Nothing else would tell when the buffer is free.
      driver_.synchronize(queue);
      throw;
    }
  }

  void wait() {
    if (event_ == nullptr) return;
    driver_.synchronize_event(device_, event_);
    driver_.destroy_event(device_, std::exchange(event_, nullptr));
  }

  /// Waits, and leaves a fault to the stream that had it, which has stopped.
  void settle() noexcept {
    tenon_error_free(guard([&] { wait(); }));
    if (event_ != nullptr) driver_.destroy_event(device_, std::exchange(event_, nullptr));
  }

 private:
  Driver& driver_;
  int device_;
  NativeEvent event_ = nullptr;
};

/// Pinned buffers of one size, which are used in turn. They are allocated on first use.
class Ring {
 public:
  /// A buffer that one thread holds. No thread holds two, so none can deadlock.
  struct Lease {
    std::unique_lock<std::mutex> lock;
    std::span<std::byte> buffer;
    /// What the next holder waits for.
    Completion& last_use;
  };

  Ring(Driver& driver, int device, std::size_t count, std::size_t buffer_bytes)
      : driver_(driver), device_(device), buffer_bytes_(buffer_bytes) {
    for (std::size_t i = 0; i < count; ++i) slots_.emplace_back(driver, device);
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() {
    slots_.clear();
    if (std::byte* memory = memory_) driver_.deallocate_pinned(device_, memory);
  }

  [[nodiscard]] std::size_t buffer_bytes() const { return buffer_bytes_; }

  /// Takes the buffer that has rested longest, passing over those that other threads hold.
  Lease take() {
    std::byte* const start = memory();
    for (std::size_t tries = 1;; ++tries) {
      const std::size_t index = turn_.fetch_add(1, std::memory_order_relaxed) % slots_.size();
      Slot& slot = slots_[index];
      std::unique_lock lock = tries < slots_.size() ? std::unique_lock(slot.mutex, std::try_to_lock)
                                                    : std::unique_lock(slot.mutex);
      if (!lock) continue;
      slot.last_use.settle();
      return {std::move(lock), {start + index * buffer_bytes_, buffer_bytes_}, slot.last_use};
    }
  }

 private:
  struct Slot {
    Slot(Driver& driver, int device) : last_use(driver, device) {}

    std::mutex mutex;
    Completion last_use;
  };

  std::byte* memory() {
    if (std::byte* memory = memory_.load(std::memory_order_acquire)) return memory;
    const std::scoped_lock lock(mutex_);
    if (memory_ == nullptr) {
      memory_ =
          static_cast<std::byte*>(driver_.allocate_pinned(device_, slots_.size() * buffer_bytes_));
    }
    return memory_;
  }

  Driver& driver_;
  int device_;
  std::size_t buffer_bytes_;
  std::deque<Slot> slots_;
  std::atomic<std::size_t> turn_ = 0;
  std::mutex mutex_;
  std::atomic<std::byte*> memory_ = nullptr;
};

/// One device's 17 MiB of pinned memory.
class Staging {
 public:
  Staging(Driver& driver, int device)
      : driver_(driver), small_(driver, device, 64, 16 << 10), large_(driver, device, 8, 2 << 20) {}

  /// Returns when `source` has been read, which is mostly before the device has the bytes.
  void upload(Queue queue, std::byte* target, std::span<const std::byte> source) {
    Ring& ring = source.size() <= small_.buffer_bytes() ? small_ : large_;
    for (std::size_t done = 0; done < source.size(); done += ring.buffer_bytes()) {
      const std::size_t bytes = std::min(ring.buffer_bytes(), source.size() - done);
      const Ring::Lease lease = ring.take();
      std::memcpy(lease.buffer.data(), &source[done], bytes);
      lease.last_use.copy(queue, Direction::to_device, target + done, lease.buffer.data(), bytes);
    }
  }

  /// The device fills one half of a buffer while the host empties the other.
  void download(Queue queue, std::span<std::byte> target, const std::byte* source) {
    const Ring::Lease lease = (target.size() <= small_.buffer_bytes() / 2 ? small_ : large_).take();
    const std::size_t chunk = lease.buffer.size() / 2;
    std::array arrivals{Completion(driver_, queue.device), Completion(driver_, queue.device)};
    const auto half = [&](std::size_t offset) { return offset / chunk % 2; };
    const auto bytes_at = [&](std::size_t at) { return std::min(chunk, target.size() - at); };
    const auto request = [&](std::size_t offset) {
      arrivals[half(offset)].copy(queue, Direction::to_host, &lease.buffer[half(offset) * chunk],
                                  source + offset, bytes_at(offset));
    };
    request(0);
    for (std::size_t done = 0; done < target.size(); done += chunk) {
      if (done + chunk < target.size()) request(done + chunk);
      arrivals[half(done)].wait();
      std::memcpy(&target[done], &lease.buffer[half(done) * chunk], bytes_at(done));
    }
  }

 private:
  Driver& driver_;
  /// Many small buffers let the host run far ahead of a busy device.
  Ring small_;
  Ring large_;
};

using Stagings = std::deque<Staging>;

std::span<std::byte> bytes_of(const TenonTensor* tensor) {
  return {static_cast<std::byte*>(tensor->data),
          static_cast<std::size_t>(tensor->count) * size_of(DType{tensor->dtype})};
}

TenonError* upload(void* state, const TenonTensor* target, const TenonTensor* source,
                   void* stream) {
  const int device = target->device.index;
  Staging& staging = (*static_cast<Stagings*>(state))[device];
  return guard(
      [&] { staging.upload({device, stream}, bytes_of(target).data(), bytes_of(source)); });
}

TenonError* download(void* state, const TenonTensor* target, const TenonTensor* source,
                     void* stream) {
  const int device = source->device.index;
  Staging& staging = (*static_cast<Stagings*>(state))[device];
  return guard(
      [&] { staging.download({device, stream}, bytes_of(target), bytes_of(source).data()); });
}

TenonError* between_devices(void* state, const TenonTensor* target, const TenonTensor* source,
                            void* stream) {
  return guard([&] {
    static_cast<Driver*>(state)->copy_from_device({target->device.index, stream}, target->data,
                                                  source->device.index, source->data,
                                                  bytes_of(source).size());
  });
}

}  // namespace

void register_transfers(const Registration& registration) {
  Driver& driver = registration.gpu.driver();
  auto& stagings = registration.registry.own<Stagings>();
  for (int i = 0; i < driver.device_count(); ++i) stagings.emplace_back(driver, i);

  const auto add = [&](const char* from, const char* to, std::uint32_t flags, void* state,
                       decltype(TenonCopyHandler::run) run) {
    auto handler = detail::sized<TenonCopyHandler>();
    handler.source_device_type = from;
    handler.target_device_type = to;
    handler.source_dtypes = handler.target_dtypes = dtypes::all.bits();
    handler.flags = TENON_COPY_BYTES | flags;
    handler.state = state;
    handler.run = run;
    check(tenon_register_copy(registration.registry.raw(), &handler));
  };
  const char* device = registration.device_type;
  add("cpu", device, TENON_COPY_STAGED, &stagings, upload);
  add(device, "cpu", 0, &stagings, download);
  add(device, device, 0, &driver, between_devices);
}

}  // namespace tenon::gpu
