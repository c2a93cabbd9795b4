// Shields computations from the host's floating-point settings, and the host from their flags.
#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace tenon::core {

/// While it lasts, the thread rounds to nearest, keeps subnormals and traps nothing. Afterwards the
/// settings and exception flags are as they were.
class FloatingPointScope {
 public:
  FloatingPointScope(const FloatingPointScope&) = delete;
  FloatingPointScope& operator=(const FloatingPointScope&) = delete;

#if defined(__x86_64__)
  // <cfenv> also saves the x87 unit, which takes longer than a whole small op.
  FloatingPointScope() noexcept : saved_(_mm_getcsr()) {
    if ((saved_ & ~exception_flags) != defaults) _mm_setcsr(defaults);
  }
  ~FloatingPointScope() {
    if (_mm_getcsr() != saved_) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned exception_flags = 0x3F;
  static constexpr unsigned defaults = 0x1F80;

  unsigned saved_;
#else
  FloatingPointScope() noexcept {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~FloatingPointScope() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace tenon::core
