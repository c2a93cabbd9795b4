// The instruction sets for which vector code is compiled. Each runtime chooses its own.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tenon::cpu {

/// Other processors than x86 have only the baseline, which on aarch64 is NEON.
enum class Target : std::uint8_t { baseline, avx2, avx512 };

/// From the narrowest to the widest.
inline constexpr std::array all_targets{Target::baseline, Target::avx2, Target::avx512};

/// The name that a config gives it.
constexpr std::string_view name_of(Target target) {
  constexpr std::array<std::string_view, all_targets.size()> names{"baseline", "avx2", "avx512"};
  return names[static_cast<std::size_t>(target)];
}

/// Whether the build has the target's code. TENON_VECTOR_TARGETS may leave some out.
bool is_built(Target target);

/// Whether it is built, and this processor and its operating system can run it.
bool can_run(Target target);

/// Whether this processor adds four products of bytes at once in the target's vectors, by VNNI or
/// by Arm's dot products.
bool has_byte_dots(Target target);

/// The widest target that can run.
Target best_target();

}  // namespace tenon::cpu
