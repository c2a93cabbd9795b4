// The loops between elements and keys, for each vector target.
#include "sort/codecs.hpp"

#include <algorithm>

#define HWY_TARGET_INCLUDE "sort/codecs.cpp"
#include "vector/each_target.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class Order>
concept Floating = requires { Order::nan; };

template <class Order, class Key = typename Order::Key>
bool encode(Key* keys, const void* elements, std::int64_t count, Key flip) {
  const auto* source = static_cast<const typename Order::Element*>(elements);
  Key lost = 0;
#pragma omp simd reduction(| : lost)
  for (std::int64_t i = 0; i < count; ++i) {
    const Key key = Order::key(source[i]);
    if constexpr (Floating<Order>) lost |= Order::value(key) ^ source[i];
    keys[i] = key ^ flip;
  }
  return lost != 0;
}

template <class Order, class Key = typename Order::Key>
void decode(void* elements, const Key* keys, std::int64_t count, Key flip) {
  auto* target = static_cast<typename Order::Element*>(elements);
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) target[i] = Order::value(keys[i] ^ flip);
}

template <class Order, class Key = typename Order::Key>
void restore(void* sorted, const void* source, std::int64_t count, Key flip) {
  using Element = typename Order::Element;
  auto* row = static_cast<Element*>(sorted);
  const auto first_of = [&](Key key) {
    return std::partition_point(row, row + count,
                                [&](Element x) { return (Order::key(x) ^ flip) < (key ^ flip); });
  };
  Element* zeros = first_of(0);
  Element* nans = first_of(Order::nan);
  for (std::int64_t i = 0; i < count; ++i) {
    const Element x = static_cast<const Element*>(source)[i];
    if (Order::key(x) == 0) *zeros++ = x;
    if (Order::key(x) == Order::nan) *nans++ = x;
  }
}

template <class Key>
std::int64_t find_below(const Key* keys, std::int64_t count, Key bound) {
  std::int64_t i = 0;
  if constexpr (sizeof(Key) <= 8) {
    const hn::ScalableTag<Key> d;
    constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(d));
    for (; i + lanes <= count; i += lanes) {
      const auto below = hn::Lt(hn::LoadU(d, keys + i), hn::Set(d, bound));
      if (!hn::AllFalse(d, below)) return i + hn::FindFirstTrue(d, below);
    }
  }
  while (i < count && keys[i] >= bound) ++i;
  return i;
}

AnyCodec codec(DType dtype) {
  return with_order(dtype, []<class Order>(Order) -> AnyCodec {
    using Key = typename Order::Key;
    Codec<Key> result{encode<Order>, nullptr, nullptr, find_below<Key>};
    if constexpr (requires { Order::value(0); }) result.decode = decode<Order>;
    if constexpr (Floating<Order>) result.restore = restore<Order>;
    return result;
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
tenon::cpu::AnyCodec tenon::cpu::codec_for(Target target, DType dtype) {
  return TENON_FOR_TARGET(target, codec)(dtype);
}
#endif
