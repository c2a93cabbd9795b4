// The two 16-bit floating types. They store; arithmetic on them goes through float.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace tenon {
namespace detail {

/// Narrows to float, marking an inexact result by an odd last bit. Rounding that once more, to
/// any narrower type, gives what rounding the original would have.
template <class T>
constexpr float narrow_to_odd(T value) {
  if constexpr (std::numeric_limits<T>::digits <= std::numeric_limits<float>::digits) {
    return static_cast<float>(value);
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    // Beyond 2^53 a double cannot hold it either: fold the low bits into one that it does hold.
    constexpr T low = 0x7FF;
    const bool wide = value >> 53 != 0 && (std::is_unsigned_v<T> || ~value >> 53 != 0);
    const T folded = (value | ((value & low) + low)) & ~low;
    return narrow_to_odd(static_cast<double>(wide ? folded : value));
  } else {
    using Wide = std::common_type_t<T, double>;
    const auto exact = static_cast<Wide>(value);
    const auto nearest = static_cast<float>(exact);
    const bool above = nearest > exact;
    const bool below = nearest < exact;
    const auto rounded_away = static_cast<std::uint32_t>(exact < 0 ? below : above);
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - rounded_away) |
                                static_cast<std::uint32_t>(above || below));
  }
}

struct Binary16 {
  static constexpr float widen(std::uint16_t bits) {
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    const std::uint32_t rest = bits & 0x7FFFU;
    const std::uint32_t rebias = rest >= 0x7C00U ? 0x70000000U : 0x38000000U;
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F);
    return std::bit_cast<float>(sign | (rest < 0x400U ? subnormal : (rest << 13) + rebias));
  }

  static constexpr std::uint16_t narrow(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t rest = bits & 0x7FFFFFFFU;
    std::uint32_t result = (rest - 0x38000000U + 0xFFFU + ((rest >> 13) & 1U)) >> 13;
    if (rest < 0x38800000U) {
      // Adding one half leaves a float whose last bit is worth the smallest subnormal.
      result = std::bit_cast<std::uint32_t>(std::bit_cast<float>(rest) + 0.5F) - 0x3F000000U;
    }
    if (rest >= 0x47800000U) result = 0x7C00U;
    if (rest > 0x7F800000U) result = 0x7E00U | ((rest >> 13) & 0x3FFU);
    return static_cast<std::uint16_t>(((bits >> 16) & 0x8000U) | result);
  }
};

struct Brain16 {
  static constexpr float widen(std::uint16_t bits) {
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
  }

  static constexpr std::uint16_t narrow(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
    return static_cast<std::uint16_t>(
        (is_nan ? bits | 0x400000U : bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
  }
};

template <class Format>
struct Half {
  std::uint16_t bits;

  Half() = default;
  /// Rounds once, to nearest even.
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr Half(T value) : bits(Format::narrow(narrow_to_odd(value))) {}

  constexpr operator float() const { return Format::widen(bits); }
};

}  // namespace detail

/// IEEE binary16: 5 exponent bits and 11 of precision. Its member `bits` is the encoding.
using float16 = detail::Half<detail::Binary16>;
/// The upper half of a float: 8 exponent bits and 8 of precision.
using bfloat16 = detail::Half<detail::Brain16>;

}  // namespace tenon
