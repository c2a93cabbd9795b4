// A counting lock that outlasts `fork` and `exit`.
#include "library/thread_slots.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <tenon/error.hpp>
#include <thread>

#include "library/library.hpp"

namespace tenon::lapack {
namespace {

/// These go only to calls that have no slot yet, so that long calls leave some for brief ones.
constexpr int reserved_slots = 12;

struct SlotPool {
  std::mutex mutex;
  std::condition_variable released;
  int taken = 0;
  /// How many threads wait in `fork` or `exit`. No one is admitted meanwhile.
  int draining = 0;
  std::thread::id exiting;
};

/// Never destroyed, because a host's globals may compute after this plugin's statics end.
SlotPool& slot_pool() {
  static auto* const instance = new SlotPool;
  return *instance;
}

/// How many slots this thread has. A signal's handler that exits must not wait for those.
thread_local int held = 0;
/// How many of this file's handlers have prepared the `fork` that this thread is in.
thread_local int fork_depth = 0;

/// Returns the pool's lock, once no slot is taken.
std::unique_lock<std::mutex> drain() {
  SlotPool& pool = slot_pool();
  std::unique_lock lock(pool.mutex);
  ++pool.draining;
  pool.released.wait(lock, [&] { return pool.taken == 0; });
  --pool.draining;
  pool.released.notify_all();
  return lock;
}

void before_fork() {
  if (fork_depth++ == 0) drain().release();
}

void after_fork_in_parent() {
  if (--fork_depth == 0) slot_pool().mutex.unlock();
}

void after_fork_in_child() {
  // The threads that were waiting do not exist here.
  if (--fork_depth == 0) std::construct_at(&slot_pool());
}

void before_exit() {
  if (held != 0) return;
  const auto lock = drain();
  slot_pool().exiting = std::this_thread::get_id();
}

}  // namespace

ThreadSlots::ThreadSlots(Library* library, int wanted) : library_(library) {
  SlotPool& pool = slot_pool();
  std::unique_lock lock(pool.mutex);
  while (pool.exiting == std::thread::id() || pool.exiting == std::this_thread::get_id()) {
    if (pool.draining == 0 && pool.taken < total) {
      const int offered = std::max(std::min(wanted, total - reserved_slots - pool.taken), 1);
      count_ = library != nullptr ? library->capacity().admit(offered) : 1;
    }
    if (count_ != 0) {
      pool.taken += count_;
      held += count_;
      return;
    }
    pool.released.wait(lock);
  }
  lock.unlock();
  // A detached thread is gone before it wakes, and one that a destructor joins is let go.
  std::this_thread::sleep_for(std::chrono::seconds(1));
  throw Error(ErrorCode::unavailable, "LAPACK is closed, because the process is exiting");
}

ThreadSlots::~ThreadSlots() {
  SlotPool& pool = slot_pool();
  const std::scoped_lock lock(pool.mutex);
  if (library_ != nullptr) library_->capacity().release(count_);
  pool.taken -= count_;
  held -= count_;
  pool.released.notify_all();
}

void ThreadSlots::guard_fork_and_exit() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  std::atexit(before_exit);
}

}  // namespace tenon::lapack
