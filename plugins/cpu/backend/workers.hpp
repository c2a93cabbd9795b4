// Where helpers get their threads: all of the plugin's use of oneTBB.
#pragma once

#include <cstddef>
#include <memory>

namespace tenon::cpu {

/// ThreadSanitizer cannot see how a system's oneTBB orders its own work, so this class is never
/// instrumented, and must hold none of the pool's logic.
class Workers {
 public:
  using Task = void (*)(void* state, std::size_t slot);

  /// oneTBB does not survive a fork, so in a child each task gets a thread of its own.
  Workers(std::size_t slots, bool is_forked);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  /// The most that may work beside a loop's caller. The host may have lowered oneTBB's limit.
  [[nodiscard]] std::size_t limit() const;
  /// Whether the host's program links oneTBB, and so has work of its own for these threads.
  [[nodiscard]] bool are_shared() const noexcept;

  /// Has a worker run the task, of which a slot has one at a time. Returns false if the system
  /// gives no thread for it.
  bool start(std::size_t slot, Task task, void* state) noexcept;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tenon::cpu
