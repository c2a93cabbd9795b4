// A backend's streams and events, and the ordering of one storage's uses across streams.
#include "core/queue.hpp"

#include <optional>

#include "core/error.hpp"

namespace tenon::core {
namespace {

/// Whether there is a stream or event to ask. In a forked child, asking a driver is an error.
bool has_work(const Backend& backend) {
  if (backend.queues_work() && backend.inherited()) {
    fail(ErrorCode::unavailable, "a forked child cannot use its parent's streams and events");
  }
  return backend.queues_work();
}

}  // namespace

Queue::Queue(const Backend& backend, std::int32_t device)
    : backend_(backend), device_(device), owned_(has_work(backend)) {
  if (owned_) check(backend.stream_new(backend.state, device, &native_));
}

void Queue::synchronize() const {
  if (has_work(backend_)) check(backend_.stream_synchronize(backend_.state, device_, native_));
}

void Queue::retire() noexcept {
  if (!backend_.queues_work() || backend_.inherited() || retired_) return;
  // If waiting fails, the device has stopped and runs nothing more.
  tenon_error_free(backend_.stream_synchronize(backend_.state, device_, native_));
  {
    const std::scoped_lock lock(backend_.order_mutex());
    retired_ = true;
  }
  if (owned_) backend_.stream_destroy(backend_.state, device_, native_);
}

Marker::Marker(const Queue& queue) : backend_(queue.backend_), device_(queue.device_) {
  if (has_work(backend_)) {
    check(backend_.event_record(backend_.state, device_, queue.native_, &native_));
  }
}

Marker::~Marker() {
  if (backend_.queues_work() && !backend_.inherited()) {
    backend_.event_destroy(backend_.state, device_, native_);
  }
}

bool Marker::done() const {
  std::int32_t done = 1;
  if (has_work(backend_)) check(backend_.event_done(backend_.state, device_, native_, &done));
  return done != 0;
}

void Marker::synchronize() const {
  if (has_work(backend_)) check(backend_.event_synchronize(backend_.state, device_, native_));
}

void Marker::precede(const Queue& queue) const {
  if (&queue.backend_ != &backend_) {
    synchronize();
  } else if (has_work(backend_)) {
    check(backend_.stream_wait(backend_.state, queue.device_, queue.native_, native_));
  }
}

void Uses::order(const std::shared_ptr<Queue>& earlier, const Queue& later) {
  if (earlier != nullptr && earlier.get() != &later && !earlier->retired_) {
    Marker(*earlier).precede(later);
  }
}

void Uses::read(const std::shared_ptr<Queue>& queue) {
  const std::scoped_lock lock(queue->backend_.order_mutex());
  if (queue == writer_ || std::ranges::find(readers_, queue) != readers_.end()) return;
  order(writer_, *queue);
  std::erase_if(readers_, [](const auto& reader) { return reader->retired_; });
  readers_.push_back(queue);
}

void Uses::write(const std::shared_ptr<Queue>& queue) {
  const std::scoped_lock lock(queue->backend_.order_mutex());
  order(writer_, *queue);
  for (const auto& reader : readers_) order(reader, *queue);
  readers_.clear();
  if (writer_ != queue) writer_ = queue;
}

// Memory is freed after this whether or not it fails. So it allocates nothing, and fails only where
// a wait does, after the others.
void Uses::settle(const Backend& backend) {
  if (!has_work(backend)) return;
  std::unique_ptr<TenonError, void (*)(TenonError*)> failure(nullptr, tenon_error_free);
  for (std::size_t i = 0;; ++i) {
    std::unique_lock lock(backend.order_mutex());
    if (i > readers_.size()) break;
    const Queue* queue = (i == 0 ? writer_ : readers_[i - 1]).get();
    if (queue == nullptr || queue->retired_) continue;
    std::optional<Marker> end;
    tenon_error_free(guard([&] { end.emplace(*queue); }));
    // Without an event it waits for the stream, which the lock keeps from being given up.
    if (end) lock.unlock();
    TenonError* error =
        end ? guard([&] { end->synchronize(); })
            : backend.stream_synchronize(backend.state, queue->device_, queue->native_);
    if (error != nullptr) failure.reset(error);
  }
  check(failure.release());
}

}  // namespace tenon::core
