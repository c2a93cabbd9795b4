// The plain loop that copies are checked against.
#include "copy/reference.hpp"

#include <algorithm>
#include <cstring>
#include <random>
#include <tenon/cast.hpp>

namespace tenon::test {
namespace {

using CastOne = void (*)(std::byte* target, const std::byte* source);

template <class To, class From>
void cast_one(std::byte* target, const std::byte* source) {
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(target, source, sizeof(To));
  } else if constexpr (std::is_same_v<From, bool>) {
    *reinterpret_cast<To*>(target) = cast<To>(*source != std::byte{0});
  } else {
    *reinterpret_cast<To*>(target) = cast<To>(*reinterpret_cast<const From*>(source));
  }
}

CastOne find_cast(DType to, DType from) {
  CastOne result = nullptr;
  visit_type(to, [&]<class To>() {
    visit_type(from, [&]<class From>() { result = cast_one<To, From>; });
  });
  return result;
}

/// In bytes: from a side's lowest element to the one at index 0, and to its end.
struct Reach {
  std::int64_t origin = 0;
  std::int64_t size = 0;
};

Reach reach_of(const Shape& shape, const Side& side) {
  const auto element = static_cast<std::int64_t>(size_of(side.dtype));
  Reach reach{.size = element};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t span = (shape[axis] - 1) * side.strides[axis] * element;
    reach.origin += std::max<std::int64_t>(0, -span);
    reach.size += std::abs(span);
  }
  return reach;
}

struct Loop {
  std::int64_t count;
  std::int64_t target_stride;
  std::int64_t source_stride;
};

void cast_all(std::span<const Loop> loops, CastOne one, std::byte* target,
              const std::byte* source) {
  const auto [count, target_stride, source_stride] = loops.back();
  const auto inner = loops.first(loops.size() - 1);
  const bool innermost = inner.empty();
  for (std::int64_t i = 0; i < count; ++i) {
    if (innermost) {
      one(target + (i * target_stride), source + (i * source_stride));
    } else {
      cast_all(inner, one, target + (i * target_stride), source + (i * source_stride));
    }
  }
}

testing::AssertionResult check_copy(const Runtime& runtime, const Shape& shape, const Side& target,
                                    const Side& source, const std::byte* from) {
  constexpr std::int64_t line = 64;
  const auto target_size = static_cast<std::int64_t>(size_of(target.dtype));
  const auto source_size = static_cast<std::int64_t>(size_of(source.dtype));
  const Reach reach = reach_of(shape, target);
  const std::int64_t guard = 4 * line + target.shift * target_size;
  const std::size_t size = reach.size + 2 * guard;
  std::vector<char> actual(size, 0x5A);
  std::vector<char> expected(size, 0x5A);
  const std::int64_t origin =
      guard - static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(actual.data()) % line) +
      reach.origin;

  copy(runtime.wrap(actual.data() + origin, target.dtype, shape, {.strides = target.strides}),
       runtime.wrap(from, source.dtype, shape, {.strides = source.strides}));

  std::vector<Loop> loops{{1, 0, 0}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    loops.push_back(
        {shape[axis], target.strides[axis] * target_size, source.strides[axis] * source_size});
  }
  std::ranges::sort(loops, std::greater(), &Loop::count);
  cast_all(loops, find_cast(target.dtype, source.dtype),
           reinterpret_cast<std::byte*>(expected.data() + origin), from);

  if (std::memcmp(actual.data(), expected.data(), size) == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << shape << " from " << source.dtype << " by " << source.strides << " to " << target.dtype
         << " by " << target.strides << ", shifted by " << target.shift << ": byte "
         << std::ranges::mismatch(actual, expected).in1 - actual.begin() - origin << " is wrong";
}

}  // namespace

Strides strides_for(const Shape& shape, const Shape& order) {
  Strides strides = shape;
  std::int64_t stride = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    const std::size_t axis = order.empty() ? i : order[i];
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

std::vector<std::byte> random_bytes(std::size_t count) {
  // Drawing them all would take longer than the copies. A prime period fits no shape.
  static const auto period = [] {
    std::minstd_rand generator(3);
    std::vector<std::byte> bytes(1'000'003);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(generator() >> 8);
    return bytes;
  }();
  std::vector<std::byte> bytes(count);
  for (std::size_t done = 0; done < count; done += period.size()) {
    std::memcpy(&bytes[done], period.data(), std::min(period.size(), count - done));
  }
  return bytes;
}

testing::AssertionResult copies_right(const Runtime& runtime, const Shape& shape,
                                      const Side& target, const Side& source) {
  // With no byte to spare, so that AddressSanitizer sees a read past either end.
  const Reach reach = reach_of(shape, source);
  const std::vector<std::byte> bytes = random_bytes(reach.size);
  return check_copy(runtime, shape, target, source, bytes.data() + reach.origin);
}

testing::AssertionResult casts_right(const Runtime& runtime, DType to, DType from,
                                     std::span<const std::byte> elements) {
  return check_copy(runtime, {elements.size() / size_of(from)}, {to, {1}}, {from, {1}},
                    elements.data());
}

}  // namespace tenon::test
