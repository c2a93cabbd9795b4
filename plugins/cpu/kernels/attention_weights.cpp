// The vector loop of attention: softmax of a row of scores, under a mask.
#include "kernels/attention_weights.hpp"

#include <algorithm>
#include <limits>

#include "copy/axes.hpp"

#define HWY_TARGET_INCLUDE "kernels/attention_weights.cpp"
#include "vector/each_target.hpp"
// This is compiled for each target too.
#include "kernels/math/exp.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void weigh(std::byte* scores, const std::byte* visible, std::int64_t seen, std::int64_t count) {
  using D = hn::ScalableTag<T>;
  constexpr D d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  constexpr T hidden = -std::numeric_limits<T>::infinity();
  T* const row = reinterpret_cast<T*>(scores);
  const std::int64_t end = divide_up(seen, lanes) * lanes;
  std::fill(row + seen, row + end, hidden);

  auto largest = Set(d, hidden);
  for (std::int64_t i = 0; i < end; i += lanes) {
    auto score = Load(d, row + i);
    if (visible != nullptr) {
      const auto is_hidden = Load(d, reinterpret_cast<const T*>(visible) + i) == Zero(d);
      score = IfThenElse(is_hidden, Set(d, hidden), score);
      Store(score, d, row + i);
    }
    largest = Max(largest, score);
  }
  // A NaN may be missed here, but reaches every weight through the total.
  largest = MaxOfLanes(d, largest);
  const auto shift = IfThenZeroElse(largest == Set(d, hidden), largest);

  // Totals of runs keep the rounding of a long row small.
  constexpr std::int64_t run = 64 * lanes;
  double total = 0;
  for (std::int64_t start = 0; start < end; start += run) {
    auto sum = Zero(d);
    for (std::int64_t i = start; i < std::min(start + run, end); i += lanes) {
      const auto x = Load(d, row + i) - shift;
      const auto weight =
          IfThenZeroElse(x < Set(d, -Octave<D>::normal), Exponential<D>(d, x).value());
      Store(weight, d, row + i);
      sum += weight;
    }
    total += GetLane(SumOfLanes(d, sum));
  }
  const auto share = Set(d, total == 0 ? 0 : 1 / static_cast<T>(total));
  for (std::int64_t i = 0; i < end; i += lanes) Store(Load(d, row + i) * share, d, row + i);
  if (end < count) std::fill(row + end, row + count, T{0});
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

WeighFunction weigh_function(Target target, DType working) {
  return working == DType::float32 ? TENON_FOR_TARGET(target, weigh<float>)
                                   : TENON_FOR_TARGET(target, weigh<double>);
}

}  // namespace tenon::cpu
#endif
