// A backend's streams and events, and the ordering of one storage's uses across streams.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "core/backend.hpp"

namespace tenon::core {

/// One native stream. Storages remember it, so this object may outlive the stream: it is then
/// retired, and all its work is done. On a synchronous backend it does nothing.
class Queue {
 public:
  /// A new stream.
  Queue(const Backend& backend, std::int32_t device);
  /// A stream that the host owns.
  Queue(const Backend& backend, std::int32_t device, void* native) noexcept
      : backend_(backend), device_(device), native_(native) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { retire(); }

  [[nodiscard]] const Backend& backend() const noexcept { return backend_; }
  [[nodiscard]] void* native() const noexcept { return native_; }

  void synchronize() const;
  /// Waits for its work, and gives the stream up.
  void retire() noexcept;

  /// Those of its work. They stay empty for a default queue, which unrelated threads share.
  std::atomic<ErrorSlots> error_slots = 0;

 private:
  friend class Marker;
  friend class Uses;

  const Backend& backend_;
  std::int32_t device_;
  void* native_ = nullptr;
  bool owned_ = false;
  bool retired_ = false;  // Guarded by the backend's order mutex.
};

/// A native event: the end of the work that a queue had when it was made.
class Marker {
 public:
  explicit Marker(const Queue& queue);
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker();

  [[nodiscard]] bool done() const;
  void synchronize() const;
  /// Makes the later work of `queue`, of any backend, start after this.
  void precede(const Queue& queue) const;

 private:
  const Backend& backend_;
  std::int32_t device_;
  void* native_ = nullptr;
};

/// The queues, all of one backend, that may still be working on a piece of memory. Announcing each
/// use here makes a read wait for the last write, and a write for every earlier use. Memory keeps
/// this record in the cache, so its next owner's first write waits as well.
class Uses {
 public:
  void read(const std::shared_ptr<Queue>& queue);
  void write(const std::shared_ptr<Queue>& queue);
  /// Blocks until every use is over.
  void settle(const Backend& backend);
  /// Whether a write on `queue` would have nothing to wait for. Only for memory that has no owner.
  [[nodiscard]] bool confined_to(const Queue* queue) const noexcept {
    return readers_.empty() && (writer_ == nullptr || writer_.get() == queue);
  }
  /// Whether two blocks can be joined. Likewise only for memory that has no owner.
  [[nodiscard]] bool equals(const Uses& other) const noexcept {
    return writer_ == other.writer_ && readers_ == other.readers_;
  }

 private:
  static void order(const std::shared_ptr<Queue>& earlier, const Queue& later);

  std::shared_ptr<Queue> writer_;
  std::vector<std::shared_ptr<Queue>> readers_;  // Since that write, other than the writer.
};

}  // namespace tenon::core
