// The vector loop that looks for an index out of range.
#include "index/bounds.hpp"

#define HWY_TARGET_INCLUDE "index/bounds.cpp"
#include "vector/each_target.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Tests the signs of differences, because the baseline cannot compare 64-bit lanes.
bool any_outside(const std::uint64_t* indices, std::int64_t count, std::uint64_t lowest,
                 std::uint64_t highest) {
  std::uint64_t signs = 0;
#pragma omp simd reduction(| : signs)
  for (std::int64_t i = 0; i < count; ++i) signs |= (indices[i] - lowest) | (highest - indices[i]);
  return signs >> 63 != 0;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

bool any_outside(Target target, const std::uint64_t* indices, std::int64_t count,
                 std::uint64_t lowest, std::uint64_t highest) {
  return TENON_FOR_TARGET(target, any_outside)(indices, count, lowest, highest);
}

}  // namespace tenon::cpu
#endif
