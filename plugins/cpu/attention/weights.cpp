// The vector loops of attention: softmax of a row of scores under a mask, and its gradient.
#include "attention/weights.hpp"

#include <algorithm>
#include <limits>

#include "copy/axes.hpp"

#define HWY_TARGET_INCLUDE "attention/weights.cpp"
#include "vector/each_target.hpp"
// This is compiled for each target too.
#include "kernels/math/exp.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void weigh(std::byte* scores, const std::byte* mask, bool is_bool, std::int64_t seen,
           std::int64_t count) {
  using D = hn::ScalableTag<T>;
  constexpr D d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  constexpr T hidden = -std::numeric_limits<T>::infinity();
  T* const row = reinterpret_cast<T*>(scores);
  const std::int64_t end = divide_up(seen, lanes) * lanes;
  const T* const terms = reinterpret_cast<const T*>(mask);
  const auto hides = [=](std::int64_t i)
                         HWY_ATTR { return Load(d, terms + i) == Set(d, is_bool ? 0 : hidden); };
  for (std::int64_t i = 0; terms != nullptr && i < end; i += lanes) {
    const auto score = is_bool ? Load(d, row + i) : Load(d, row + i) + Load(d, terms + i);
    Store(IfThenElse(hides(i), Set(d, hidden), score), d, row + i);
  }
  std::fill(row + seen, row + end, hidden);

  auto largest = Set(d, hidden);
  for (std::int64_t i = 0; i < end; i += lanes) {
    largest = Max(largest, Load(d, row + i));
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
  for (std::int64_t i = 0; i < end; i += lanes) {
    const auto weight = Load(d, row + i) * share;
    Store(terms != nullptr ? IfThenElse(hides(i), Set(d, -T{0}), weight) : weight, d, row + i);
  }
  std::fill(row + seen, row + (divide_up(count, lanes) * lanes), -T{0});
}

template <class T>
void differentiate(std::byte* gradient, const std::byte* weight_bytes, std::int64_t count) {
  constexpr hn::ScalableTag<T> d;
  constexpr hn::RebindToUnsigned<decltype(d)> bits;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  T* const row = reinterpret_cast<T*>(gradient);
  const T* const weights = reinterpret_cast<const T*>(weight_bytes);
  const auto term = [=](std::int64_t i, T first, T second) HWY_ATTR {
    const auto weight = Load(d, weights + i);
    const auto is_hidden = RebindMask(d, BitCast(bits, weight) == BitCast(bits, Set(d, -T{0})));
    return IfThenZeroElse(is_hidden, weight * (Load(d, row + i) - Set(d, first) - Set(d, second)));
  };
  const auto mean = [=](T centre) HWY_ATTR {
    auto even = Zero(d);
    auto odd = Zero(d);
    std::int64_t i = 0;
    for (; i + lanes < count; i += 2 * lanes) {
      even += term(i, centre, 0);
      odd += term(i + lanes, centre, 0);
    }
    if (i < count) even += term(i, centre, 0);
    return GetLane(SumOfLanes(d, even + odd));
  };
  // The second mean makes up for the rounding of the first.
  const T rough = mean(0);
  const T rest = mean(rough);
  for (std::int64_t i = 0; i < count; i += lanes) Store(term(i, rough, rest), d, row + i);
}

template <class T>
RowLoops loops() {
  return {weigh<T>, differentiate<T>};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

RowLoops attention_loops(Target target, DType working) {
  return working == DType::float32 ? TENON_FOR_TARGET(target, loops<float>)()
                                   : TENON_FOR_TARGET(target, loops<double>)();
}

}  // namespace tenon::cpu
#endif
