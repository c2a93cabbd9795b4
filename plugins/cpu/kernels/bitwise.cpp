// Logical and bitwise ops, as tile kernels.
#include <concepts>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include "kernels/elements.hpp"
#include "kernels/kernels.hpp"

#define HWY_TARGET_INCLUDE "kernels/bitwise.cpp"
#include "vector/each_target.hpp"
// This is compiled for each target too.
#include "kernels/tiles.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class T>
bool is_nonzero(T x) {
  return x != T{};
}

template <class T>
bool is_nonzero(Complex<T> z) {
  return std::bit_or<bool>()(z.re != 0, z.im != 0);
}

template <class Combine>
struct Logical {
  template <class T>
  bool operator()(T a, T b) const {
    return Combine()(is_nonzero(a), is_nonzero(b));
  }
};

struct LogicalNot {
  template <class T>
  bool operator()(T x) const {
    return !is_nonzero(x);
  }
};

template <class Combine>
struct Bitwise {
  template <class T>
  T operator()(T a, T b) const {
    return Combine()(a, b);
  }
};

struct Invert {
  template <class T>
  T operator()(T x) const {
    return ~x;
  }
};

/// A negative count, seen as unsigned, is beyond the width too.
struct LeftShift {
  template <std::unsigned_integral T>
  T operator()(T x, T count) const {
    constexpr T width = 8 * sizeof(T);
    const T shifted = std::common_type_t<T, unsigned>{x} << (count % width);
    return count < width ? shifted : 0;
  }
};

/// A negative number is shifted as its complement, since AVX2 has no arithmetic shift of 64 bits.
struct RightShift {
  template <class T>
  T operator()(T x, T signed_count) const {
    using Bits = BitsOf<T>;
    constexpr Bits width = 8 * sizeof(T);
    const auto count = static_cast<Bits>(signed_count);
    const Bits fill = std::cmp_less(x, 0) ? ~Bits{} : 0;
    const Bits shifted = (static_cast<Bits>(x) ^ fill) >> (count % width);
    return static_cast<T>((count < width ? shifted : 0) ^ fill);
  }
};

template <template <class> class Combine>
void add_connective(TenonRegistry* registry, const char* logical, const char* bitwise) {
  add_tiles<Elements<Logical<Combine<bool>>>, dtypes::all, Wrapping>(registry, logical);
  add_tiles<Elements<Logical<Combine<bool>>>, bool_dtype>(registry, bitwise);
  add_tiles<Elements<Bitwise<Combine<void>>>, dtypes::integer, Wrapping>(registry, bitwise);
}

void add_bitwise(TenonRegistry* registry) {
  add_connective<std::bit_and>(registry, "logical_and", "bitwise_and");
  add_connective<std::bit_or>(registry, "logical_or", "bitwise_or");
  add_connective<std::bit_xor>(registry, "logical_xor", "bitwise_xor");
  add_tiles<Elements<LogicalNot>, dtypes::all, Wrapping>(registry, "logical_not");
  add_tiles<Elements<LogicalNot>, bool_dtype>(registry, "bitwise_invert");
  add_tiles<Elements<Invert>, dtypes::integer, Wrapping>(registry, "bitwise_invert");
  add_tiles<Elements<LeftShift>, dtypes::integer, Wrapping>(registry, "bitwise_left_shift");
  add_tiles<Elements<RightShift>, dtypes::integer>(registry, "bitwise_right_shift");
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void tenon::cpu::register_bitwise(TenonRegistry* registry, Target target) {
  TENON_FOR_TARGET(target, add_bitwise)(registry);
}
#endif
