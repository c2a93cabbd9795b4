// The little that the library keeps for each thread.
#pragma once

#include <utility>

namespace tenon::core {

class History;
struct EnteredStream;

/// It has no destructor, so it also serves a host's globals at exit.
struct ThreadState {
  bool grad_enabled = true;
  /// Whether the thread is in an op's own code, where disabled dtypes are allowed.
  bool inside_op = false;
  EnteredStream* entered_stream = nullptr;
  /// Histories that wait for the one being destroyed; see `release`.
  History* dying = nullptr;
  bool destroying = false;
};

inline constinit thread_local ThreadState thread_state;

/// Gives a variable a value until the scope ends.
template <class T>
class Override {
 public:
  Override(T& variable, T value) noexcept
      : variable_(variable), before_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = before_; }

  [[nodiscard]] T before() const noexcept { return before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace tenon::core
