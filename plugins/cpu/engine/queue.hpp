// Work whose items take uneven time, or need memory of their own.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "engine/parallel.hpp"

namespace tenon::cpu {

/// Numbered items, of which each worker takes the next as soon as it is free.
class Queue {
 public:
  Queue(TenonRuntime* runtime, std::int64_t items)
      : runtime_(runtime),
        items_(items),
        workers_(static_cast<int>(std::min<std::int64_t>(items, tenon_thread_count(runtime)))) {}

  [[nodiscard]] int workers() const { return workers_; }

  /// Calls `body(worker, item)` for each item. Calls at the same time have different workers.
  template <class Body>
  void run(const Body& body) const {
    std::atomic<std::int64_t> next = 0;
    share_out(runtime_, workers_, 1, [&](std::int64_t worker, std::int64_t /*end*/) {
      for (std::int64_t item = next++; item < items_; item = next++) {
        body(static_cast<int>(worker), item);
      }
    });
  }

 private:
  TenonRuntime* runtime_;
  std::int64_t items_;
  int workers_;
};

}  // namespace tenon::cpu
