// History: what a tensor was computed from. The gradient layer derives its nodes from it.
#pragma once

#include "core/counted.hpp"
#include "core/thread_state.hpp"

namespace tenon::core {

class History {
 public:
  History() = default;
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  virtual ~History() = default;

  static void retain(History* history) noexcept { history->references_.add(); }

  /// Destroying one history releases those before it. They join a list, and are destroyed in a
  /// loop, so that a chain of any length needs no more stack than one link.
  static void release(History* history) noexcept {
    if (!history->references_.drop()) return;
    ThreadState& state = thread_state;
    history->next_dying_ = std::exchange(state.dying, history);
    if (state.destroying) return;
    const Override destroying(state.destroying, true);
    while (state.dying != nullptr) delete std::exchange(state.dying, state.dying->next_dying_);
  }

 private:
  References references_;
  History* next_dying_ = nullptr;
};

}  // namespace tenon::core
