// A worker thread that stays at hand between loops.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "backend/job.hpp"

namespace tenon::cpu {

/// Giving oneTBB a task and waiting for it takes as long as adding several thousand floats. So one
/// task serves loop after loop, and returns its thread to oneTBB when none has come for a while.
class alignas(64) Helper {
 public:
  enum class Answer : std::uint8_t { busy, accepted, needs_thread };

  Helper() = default;
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper();

  /// Unless the answer is `busy`, the caller must withdraw the share before its job ends. After
  /// `needs_thread`, it also has some thread call `serve`. A helper asks for none while
  /// `most_waiting` helpers of the process are waiting for theirs.
  Answer offer(Job::Share& share, int most_waiting) {
    void* seen = mail_;
    const bool is_free = seen == idle() || (seen == nullptr && waiting < most_waiting);
    if (!is_free || !mail_.compare_exchange_strong(seen, &share)) return Answer::busy;
    if (seen != nullptr) return Answer::accepted;
    ++waiting;
    return Answer::needs_thread;
  }

  /// Takes the share back if it has not been begun, so that no caller waits for a thread to start.
  /// Otherwise waits until the helper has left the job.
  void withdraw(Job::Share& share) {
    void* seen = mail_;
    if (seen == &share && mail_.compare_exchange_strong(seen, idle())) return;
    if (!changes_soon(begun(&share))) mail_.wait(begun(&share));
  }

  /// Works on the shares that are offered, until none has come for a while.
  void serve() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  /// How long a thread spins: several times what it costs to wake one.
  static constexpr std::chrono::microseconds patience{100};
  /// Now and then oneTBB must have the chance to give the thread to the host or another runtime.
  static constexpr std::chrono::milliseconds longest_stay{10};

  static inline std::atomic<int> waiting = 0;

  void* idle() { return this; }
  static void* begun(void* share) { return static_cast<std::byte*>(share) + 1; }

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

  /// Null without a thread, `idle()`, a share that is on offer, or one that is `begun`.
  std::atomic<void*> mail_ = nullptr;
};

}  // namespace tenon::cpu
