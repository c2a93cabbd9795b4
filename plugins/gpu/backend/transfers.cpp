// Moves bytes between a device and the host, and between devices.
//
// The host's memory is pageable, which a device cannot reach by itself. So the bytes pass through
// pinned buffers in chunks, and the host copies one chunk while the device copies another.
#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <list>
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

  /// A stream that has had a fault copies nothing more.
  [[nodiscard]] bool is_done() const noexcept {
    bool is_done = true;
    if (event_ != nullptr)
      tenon_error_free(guard([&] { is_done = driver_.is_done(device_, event_); }));
    return is_done;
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

/// Pinned buffers of one size, which are used in turn. They come in slabs, of which another is
/// added where the host would otherwise wait for a device that is busy with earlier work.
class Buffers {
  struct Buffer {
    Buffer(Driver& driver, int device) : last_use(driver, device) {}

    std::span<std::byte> memory;
    /// What the next holder waits for.
    Completion last_use;
  };

 public:
  /// A buffer that one thread holds. No thread holds two, so none can deadlock.
  class Lease {
   public:
    /// Takes the one that has rested longest.
    Lease(Buffers& pool, bool may_grow) : pool_(pool) {
      std::unique_lock lock(pool.mutex_);
      if (pool.slabs_.empty() || (may_grow && pool.is_short())) pool.add_slab();
      pool.returned_.wait(lock, [&] { return !pool.idle_.empty(); });
      held_.splice(held_.end(), pool.idle_, pool.idle_.begin());
      lock.unlock();
      last_use().settle();
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
      const std::scoped_lock lock(pool_.mutex_);
      pool_.idle_.splice(pool_.idle_.end(), held_);
      pool_.returned_.notify_one();
    }

    [[nodiscard]] std::span<std::byte> buffer() const { return held_.front().memory; }
    [[nodiscard]] Completion& last_use() { return held_.front().last_use; }

   private:
    Buffers& pool_;
    std::list<Buffer> held_;
  };

  struct Sizes {
    std::size_t buffer_bytes;
    std::size_t in_a_slab;
    std::size_t most_slabs;
  };

  Buffers(Driver& driver, int device, Sizes sizes)
      : driver_(driver), device_(device), sizes_(sizes) {}
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;
  ~Buffers() {
    idle_.clear();
    for (void* slab : slabs_) driver_.deallocate_pinned(device_, slab);
  }

  [[nodiscard]] std::size_t buffer_bytes() const { return sizes_.buffer_bytes; }

 private:
  [[nodiscard]] bool is_short() const {
    return slabs_.size() < sizes_.most_slabs &&
           (idle_.empty() || !idle_.front().last_use.is_done());
  }

  void add_slab() {
    std::list<Buffer> added;
    for (std::size_t i = 0; i < sizes_.in_a_slab; ++i) added.emplace_back(driver_, device_);
    slabs_.reserve(slabs_.size() + 1);
    try {
      slabs_.push_back(driver_.allocate_pinned(device_, sizes_.in_a_slab * buffer_bytes()));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_memory || slabs_.empty()) throw;
      sizes_.most_slabs = slabs_.size();
      return;
    }
    auto* next = static_cast<std::byte*>(slabs_.back());
    for (Buffer& buffer : added) {
      buffer.memory = {next, buffer_bytes()};
      next += buffer_bytes();
    }
    idle_.splice(idle_.begin(), added);
    returned_.notify_all();
  }

  Driver& driver_;
  int device_;
  Sizes sizes_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<void*> slabs_;
  std::list<Buffer> idle_;
};

/// One device's pinned memory.
class Staging {
 public:
  Staging(Driver& driver, int device, std::size_t mib)
      : driver_(driver),
        small_(driver, device, {.buffer_bytes = 16 << 10, .in_a_slab = 64, .most_slabs = 1}),
        large_(driver, device, {.buffer_bytes = 2 << 20, .in_a_slab = 8, .most_slabs = mib / 16}) {}

  /// Returns when `source` has been read, which is mostly before the device has the bytes.
  void upload(Queue queue, std::byte* target, std::span<const std::byte> source) {
    Buffers& buffers = source.size() <= small_.buffer_bytes() ? small_ : large_;
    for (std::size_t done = 0; done < source.size(); done += buffers.buffer_bytes()) {
      const std::size_t bytes = std::min(buffers.buffer_bytes(), source.size() - done);
      Buffers::Lease lease(buffers, true);
      std::memcpy(lease.buffer().data(), &source[done], bytes);
      lease.last_use().copy(queue, Direction::to_device, target + done, lease.buffer().data(),
                            bytes);
    }
  }

  /// The device fills one half of a buffer while the host empties the other.
  void download(Queue queue, std::span<std::byte> target, const std::byte* source) {
    const Buffers::Lease lease(target.size() <= small_.buffer_bytes() / 2 ? small_ : large_, false);
    const std::size_t chunk = lease.buffer().size() / 2;
    std::array arrivals{Completion(driver_, queue.device), Completion(driver_, queue.device)};
    const auto half = [&](std::size_t offset) { return offset / chunk % 2; };
    const auto bytes_at = [&](std::size_t at) { return std::min(chunk, target.size() - at); };
    const auto request = [&](std::size_t offset) {
      arrivals[half(offset)].copy(queue, Direction::to_host, &lease.buffer()[half(offset) * chunk],
                                  source + offset, bytes_at(offset));
    };
    request(0);
    for (std::size_t done = 0; done < target.size(); done += chunk) {
      if (done + chunk < target.size()) request(done + chunk);
      arrivals[half(done)].wait();
      std::memcpy(&target[done], &lease.buffer()[half(done) * chunk], bytes_at(done));
    }
  }

 private:
  Driver& driver_;
  /// Many small buffers let the host run far ahead of a busy device.
  Buffers small_;
  Buffers large_;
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

void register_transfers(const Registration& registration, std::int64_t staging_mib) {
  Driver& driver = registration.gpu.driver();
  auto& stagings = registration.registry.own<Stagings>();
  for (int i = 0; i < driver.device_count(); ++i) stagings.emplace_back(driver, i, staging_mib);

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
