// A worker thread that stays at hand between loops.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "backend/job.hpp"

namespace tenon::cpu {

/// Giving oneTBB a task takes as long as adding several thousand floats, and its worker spins for
/// far longer afterwards. So one task serves loop after loop. It spins while they follow each other
/// closely, sleeps while they do not, and returns its thread when none has come for a while.
class alignas(64) Helper {
 public:
  /// What it lacks before it can see an offer.
  enum class Need : std::uint8_t { nothing, waking, thread };

  /// If it accepts, the caller must withdraw the share before its job ends.
  bool offer(Job::Share& share) {
    void* seen = mail_;
    const bool is_free = seen == idle() || seen == asleep() || seen == nullptr;
    if (!is_free || !mail_.compare_exchange_strong(seen, &share)) return false;
    if (seen == nullptr) need = Need::thread;
    // It may have woken by itself meanwhile, and even left.
    Need none = Need::nothing;
    if (seen == asleep()) need.compare_exchange_strong(none, Need::waking);
    return true;
  }

  /// Takes the share back if it has not been begun, so that no caller waits for a thread to start.
  /// Otherwise waits until the helper has left the job.
  void withdraw(Job::Share& share) {
    void* seen = mail_;
    if (seen == &share && mail_.compare_exchange_strong(seen, idle())) return;
    if (!changes_soon(begun(&share))) mail_.wait(begun(&share));
  }

  void wake();

  /// Works on the shares that are offered, until none has come for a while. It calls `on_waking`
  /// whenever it arrives or wakes. If the host has a use for the thread, it never sleeps on it.
  template <class Hook>
  void serve(bool is_wanted, const Hook& on_waking) noexcept {
    const auto end = Clock::now() + (is_wanted ? longest_sleep : longest_stay);
    do {
      on_waking();
      work_until(end);
    } while (rest(!is_wanted && Clock::now() < end));
  }

  /// Whoever takes this out sees to it.
  std::atomic<Need> need = Need::nothing;

 private:
  using Clock = std::chrono::steady_clock;

  /// How long a thread spins: several times what it costs to wake one.
  static constexpr std::chrono::microseconds patience{100};
  static constexpr std::chrono::milliseconds longest_sleep{10};
  /// Now and then oneTBB must have the chance to give the thread to someone else.
  static constexpr std::chrono::milliseconds longest_stay{200};
  /// After so many spins in a row that no loop has ended, it sleeps at once.
  static constexpr int most_vain_spins = 2;

  void* idle() { return this; }
  void* asleep() { return &woken_; }
  static void* begun(void* share) { return static_cast<std::byte*>(share) + 1; }

  /// Returns when no share has come in time, or at the end.
  void work_until(Clock::time_point end) noexcept;
  /// Sleeps if it may. Returns false if no share has come, and the helper is without a thread.
  bool rest(bool may_sleep) noexcept;

  /// Spins while the mail is `value`. Returns false if it outlasts the thread's patience.
  [[nodiscard]] bool changes_soon(const void* value) const {
    if (mail_ != value) return true;
    const auto deadline = Clock::now() + patience;
    while (mail_ == value) {
      if (Clock::now() > deadline) return false;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");  // `yield` takes no time on a core that has one thread.
#endif
    }
    return true;
  }

  /// Null without a thread, `idle()`, `asleep()`, a share that is on offer, or one that is `begun`.
  std::atomic<void*> mail_ = nullptr;
  alignas(64) int vain_spins_ = 0;
  std::mutex mutex_;
  std::condition_variable woken_;
  Clock::time_point called_at_;
};

}  // namespace tenon::cpu
