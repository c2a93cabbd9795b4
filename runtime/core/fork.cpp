// What keeps a forked child working: knowing that it is one, and locks that it can inherit.
#include "core/fork.hpp"

#include <pthread.h>

#include <boost/intrusive/list.hpp>

namespace tenon::core {
namespace {

struct Mutexes {
  std::mutex guard;
  boost::intrusive::list<ForkSafeMutex> all;
};

/// Never destroyed, because a host's globals may release tensors after this library's statics end.
Mutexes& mutexes() {
  static auto* const instance = new Mutexes;
  return *instance;
}

// Written only in a child that has no other thread yet.
constinit unsigned forks_before = 0;

void lock_all() {
  mutexes().guard.lock();
  for (ForkSafeMutex& mutex : mutexes().all) mutex.lock();
}

void unlock_all() {
  for (ForkSafeMutex& mutex : mutexes().all) mutex.unlock();
  mutexes().guard.unlock();
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(lock_all, unlock_all, [] {
    ++forks_before;
    unlock_all();
  });
}

}  // namespace

unsigned fork_generation() noexcept { return forks_before; }

ForkSafeMutex::ForkSafeMutex() {
  const std::scoped_lock lock(mutexes().guard);
  mutexes().all.push_back(*this);
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::scoped_lock lock(mutexes().guard);
  mutexes().all.erase(mutexes().all.iterator_to(*this));
}

}  // namespace tenon::core
