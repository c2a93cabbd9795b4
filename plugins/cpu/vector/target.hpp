// The instruction sets for which vector code is compiled. Each runtime chooses its own.
#pragma once

#include <cstdint>

namespace tenon::cpu {

/// Other processors than x86 have only the baseline.
enum class Target : std::uint8_t { baseline, avx2, avx512 };

}  // namespace tenon::cpu
