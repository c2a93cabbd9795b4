// Shields computations from the host's floating-point settings, and the host from their flags.
#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif defined(__aarch64__)
#include <cstdint>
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
#elif defined(__aarch64__)
  // Writing either register can drain the pipeline, so only one that differs is written. The
  // control register's defaults are all zeros.
  FloatingPointScope() noexcept : control_(control()), flags_(flags()) {
    if (control_ != 0) set_control(0);
  }
  ~FloatingPointScope() {
    if (control() != control_) set_control(control_);
    if (flags() != flags_) asm volatile("msr fpsr, %0" : : "r"(flags_) : "memory");
  }

 private:
  static std::uint64_t control() noexcept {
    std::uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits) : : "memory");
    return bits;
  }
  static std::uint64_t flags() noexcept {
    std::uint64_t bits = 0;
    asm volatile("mrs %0, fpsr" : "=r"(bits) : : "memory");
    return bits;
  }
  static void set_control(std::uint64_t bits) noexcept {
    asm volatile("msr fpcr, %0" : : "r"(bits) : "memory");
  }

  std::uint64_t control_;
  std::uint64_t flags_;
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
