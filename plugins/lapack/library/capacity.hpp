// How many threads a library can serve at once.
#pragma once

#include <array>

#include "library/thread_slots.hpp"
#include "support/library.hpp"

namespace tenon::lapack {

/// OpenBLAS maps a buffer for each thread that is inside it, keeps it for later ones, and tries for
/// ever if the system refuses. So a thread is admitted only once its buffer exists.
/// ThreadSlots calls this under its lock.
class Capacity {
 public:
  explicit Capacity(const support::Library& file);

  /// Until this is called, it admits one thread at a time.
  void allow_concurrent_calls() { limit_ = ThreadSlots::total; }

  /// Admits up to `wanted` threads, and returns how many. That is 0 only while others are inside.
  int admit(int wanted);
  void release(int count) { inside_ -= count; }

  /// Whether there is address space to load OpenBLAS, and for this many buffers.
  static bool can_load_with(long buffers);

 private:
  bool add_buffer();

  void* (*allocate_)(int);
  void (*free_)(void*);
  int limit_ = 1;
  int inside_ = 0;
  /// Those that are known to exist.
  std::array<void*, ThreadSlots::total> buffers_{};
  int buffer_count_ = 0;
};

}  // namespace tenon::lapack
