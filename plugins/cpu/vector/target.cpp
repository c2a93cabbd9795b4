// Asks the processor which targets it can run.
#include "vector/target.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace tenon::cpu {

bool is_built(Target target) {
  constexpr std::array built{true, TENON_WITH_AVX2 != 0, TENON_WITH_AVX512 != 0};
  return built[static_cast<std::size_t>(target)];
}

bool can_run(Target target) {
  if (!is_built(target)) return false;
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
  if (target == Target::avx2) return avx2;
  if (target == Target::avx512) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512cd");
  }
#endif
  return target == Target::baseline;
}

bool has_byte_dots([[maybe_unused]] Target target) {
#ifdef __x86_64__
  // Not every compiler has a name for AVX-VNNI, and under a hypervisor asking takes microseconds.
  static const bool in_avx2 = [] {
    std::array<unsigned, 4> words{};
    return __get_cpuid_count(7, 1, words.data(), &words[1], &words[2], &words[3]) != 0 &&
           (words[0] & (1U << 4)) != 0;
  }();
  if (target == Target::avx512) return __builtin_cpu_supports("avx512vnni");
  return in_avx2;
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

Target best_target() {
  Target best = Target::baseline;
  for (const Target target : all_targets) {
    if (can_run(target)) best = target;
  }
  return best;
}

}  // namespace tenon::cpu
