// The order of every dtype, as a map from its elements to signed integers.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <tenon/dtype.hpp>
#include <type_traits>

namespace tenon::cpu {

__extension__ using Int128 = __int128;

// An order has a `key` for each `Element`. Elements that sort as equals have the same key, so
// `value` gives back only one of them.

template <class T>
struct IntegerOrder {
  using Element = T;
  using Key = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;
  static constexpr Key bias =
      std::is_unsigned_v<T> && sizeof(T) == sizeof(Key) ? std::numeric_limits<Key>::min() : 0;

  static constexpr Key key(Element x) { return static_cast<Key>(x) ^ bias; }
  static constexpr Element value(Key key) { return static_cast<Element>(key ^ bias); }
};

struct BoolOrder : IntegerOrder<std::uint8_t> {
  static constexpr Key key(Element x) { return x != 0 ? 1 : 0; }
};

/// Elements are a float's bits. The zeros are one key, and all NaNs are the largest.
template <class Bits, Bits infinity>
struct FloatOrder {
  using Element = Bits;
  using Key = typename IntegerOrder<Bits>::Key;
  static constexpr Key nan = Key{infinity} + 1;

  /// All ones if negative. From conditions, compilers make far longer vector code than from this.
  static constexpr Key sign_of(Key x) { return x >> std::numeric_limits<Key>::digits; }

  static constexpr Key key(Element x) {
    const Key magnitude = x & std::numeric_limits<Bits>::max();
    const Key number = (magnitude ^ sign_of(x)) - sign_of(x);
    return number ^ ((number ^ nan) & sign_of(infinity - magnitude));
  }
  static constexpr Element value(Key key) {
    const Key magnitude = (key ^ sign_of(key)) - sign_of(key);
    return static_cast<Element>(magnitude | (sign_of(key) & std::numeric_limits<Bits>::min()));
  }
};

/// By the real part and then the imaginary, with NumPy's order for the rest: after all numbers come
/// x + NaN i, then NaN + y i, then NaN + NaN i.
template <class Part, class Pair>
struct ComplexOrder {
  using Element = std::array<typename Part::Element, 2>;
  using Key = Pair;

  static constexpr Key key(Element z) {
    const auto join = [](Key major, Key minor) { return (major << (4 * sizeof(Key))) + minor; };
    const Key re = Part::key(z[0]);
    const Key im = Part::key(z[1]);
    if (re == Part::nan) return join(Part::nan + 1, im);
    return im == Part::nan ? join(Part::nan, re) : join(re, im);
  }
};

/// Returns `body(order)` for the order of a dtype.
template <class Body>
constexpr auto with_order(DType dtype, const Body& body) {
  using Single = FloatOrder<std::int32_t, 0x7F80'0000>;
  using Double = FloatOrder<std::int64_t, 0x7FF0'0000'0000'0000>;
  switch (dtype) {
    case DType::bool_: return body(BoolOrder{});
    case DType::int8: return body(IntegerOrder<std::int8_t>{});
    case DType::int16: return body(IntegerOrder<std::int16_t>{});
    case DType::int32: return body(IntegerOrder<std::int32_t>{});
    case DType::int64: return body(IntegerOrder<std::int64_t>{});
    case DType::uint8: return body(IntegerOrder<std::uint8_t>{});
    case DType::uint16: return body(IntegerOrder<std::uint16_t>{});
    case DType::uint32: return body(IntegerOrder<std::uint32_t>{});
    case DType::uint64: return body(IntegerOrder<std::uint64_t>{});
    case DType::float16: return body(FloatOrder<std::int16_t, 0x7C00>{});
    case DType::bfloat16: return body(FloatOrder<std::int16_t, 0x7F80>{});
    case DType::float32: return body(Single{});
    case DType::float64: return body(Double{});
    case DType::complex64: return body(ComplexOrder<Single, std::int64_t>{});
    default: return body(ComplexOrder<Double, Int128>{});
  }
}

}  // namespace tenon::cpu
