// What keeps a forked child working: knowing that it is one, and locks that it can inherit.
#pragma once

#include <boost/intrusive/list_hook.hpp>
#include <mutex>

namespace tenon::core {

/// How many forks lie between this process and the one that loaded the library.
unsigned fork_generation() noexcept;

/// A mutex that no other thread holds across a fork. Never take a second one while holding one.
class ForkSafeMutex : public boost::intrusive::list_base_hook<> {
 public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();

  void lock() { mutex_.lock(); }
  void unlock() noexcept { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

}  // namespace tenon::core
