// The types of the dtypes on a GPU, and the casts between them. Not for host code, which has the
// SDK's types of the same names.
#pragma once

#include "dialect/base.cuh"

namespace tenon {

using float32 = float;
using float64 = double;

/// These two only store. `cast` makes and reads them.
struct float16 {
  uint16 bits;
};
struct bfloat16 {
  uint16 bits;
};

/// A bool in a tensor, where any byte but zero is true.
struct bool_ {
  uint8 byte;

  bool_() = default;
  TENON_DEVICE constexpr bool_(bool value) : byte(value ? 1 : 0) {}
  TENON_DEVICE constexpr operator bool() const { return byte != 0; }
};

/// math.cuh has the functions of complex numbers, and their division.
template <class T>
class complex {
 public:
  complex() = default;
  TENON_DEVICE constexpr complex(T real, T imag = 0) : real_(real), imag_(imag) {}

  TENON_DEVICE constexpr T real() const { return real_; }
  TENON_DEVICE constexpr T imag() const { return imag_; }

  friend TENON_DEVICE complex operator-(complex a) { return {-a.real_, -a.imag_}; }
  friend TENON_DEVICE complex operator+(complex a, complex b) {
    return {a.real_ + b.real_, a.imag_ + b.imag_};
  }
  friend TENON_DEVICE complex operator-(complex a, complex b) {
    return {a.real_ - b.real_, a.imag_ - b.imag_};
  }
  friend TENON_DEVICE complex operator*(complex a, complex b) {
    return {a.real_ * b.real_ - a.imag_ * b.imag_, a.real_ * b.imag_ + a.imag_ * b.real_};
  }
  friend TENON_DEVICE complex operator*(complex a, T b) { return {a.real_ * b, a.imag_ * b}; }
  friend TENON_DEVICE complex operator*(T a, complex b) { return b * a; }
  friend TENON_DEVICE complex operator/(complex a, T b) { return {a.real_ / b, a.imag_ / b}; }
  friend TENON_DEVICE bool operator==(complex a, complex b) {
    return a.real_ == b.real_ && a.imag_ == b.imag_;
  }
  friend TENON_DEVICE bool operator!=(complex a, complex b) { return !(a == b); }
  TENON_DEVICE complex& operator+=(complex other) { return *this = *this + other; }
  TENON_DEVICE complex& operator-=(complex other) { return *this = *this - other; }
  TENON_DEVICE complex& operator*=(complex other) { return *this = *this * other; }

 private:
  T real_;
  T imag_;
};

using complex64 = complex<float>;
using complex128 = complex<double>;

namespace gpu {

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;
template <class T, class... Types>
constexpr bool is_one_of = (is_same<T, Types> || ...);

template <class T>
constexpr bool is_bool = is_one_of<T, bool, bool_>;
/// Of integers only.
template <class T>
constexpr bool is_signed = is_one_of<T, int8, int16, int32, int64, long long>;
template <class T>
constexpr bool is_integer =
    is_signed<T> || is_one_of<T, uint8, uint16, uint32, uint64, unsigned long long>;
template <class T>
constexpr bool is_half = is_one_of<T, float16, bfloat16>;
template <class T>
constexpr bool is_floating = is_half<T> || is_one_of<T, float, double>;
template <class T>
constexpr bool is_complex = is_one_of<T, complex64, complex128>;

template <bool condition, class Then, class Else>
struct Choice {
  using Type = Then;
};
template <class Then, class Else>
struct Choice<false, Then, Else> {
  using Type = Else;
};
template <bool condition, class Then, class Else>
using Conditional = typename Choice<condition, Then, Else>::Type;

/// The type of a complex type's parts; any other is its own.
template <class T>
using RealOf =
    Conditional<is_same<T, complex64>, float, Conditional<is_same<T, complex128>, double, T>>;
/// The type in which arithmetic on T is done.
template <class T>
using Computed = Conditional<is_half<T>, float, T>;
/// The unsigned integer of T's size, up to 8 bytes.
template <class T>
using BitsOf = Conditional<sizeof(T) <= 2, Conditional<sizeof(T) == 1, uint8, uint16>,
                           Conditional<sizeof(T) == 4, uint32, uint64>>;

/// An integer type's limits.
template <class T>
constexpr T highest = static_cast<T>(~uint64{0} >> (64 - 8 * sizeof(T) + (is_signed<T> ? 1 : 0)));
template <class T>
constexpr T lowest = static_cast<T>(~highest<T>);

/// `n` elements that move in as few accesses as can be. `n` is a power of two.
template <class T, int n>
struct alignas(sizeof(T) * n < 16 ? sizeof(T) * n : 16) Vector {
  T elements[n];

  TENON_DEVICE T& operator[](int i) { return elements[i]; }
  TENON_DEVICE const T& operator[](int i) const { return elements[i]; }
};

template <class To, class From>
TENON_DEVICE To bit_cast(const From& value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
#if defined(TENON_CUDA)
  memcpy(&result, &value, sizeof(To));
#else
  __builtin_memcpy(&result, &value, sizeof(To));
#endif
  return result;
}

/// Narrows to float, marking an inexact result by an odd last bit. Rounding that once more, to any
/// narrower type, gives what rounding the original would have.
template <class T>
TENON_DEVICE float narrow_to_odd(T value) {
  if constexpr (sizeof(T) <= 2 || is_same<T, float>) {
    return static_cast<float>(value);
  } else if constexpr (is_integer<T> && sizeof(T) == 8) {
    // Beyond 2^53 a double cannot hold it either: fold the low bits into one that it does hold.
    constexpr T low = 0x7FF;
    const bool wide = value >> 53 != 0 && (!is_signed<T> || ~value >> 53 != 0);
    return narrow_to_odd(
        static_cast<double>(wide ? (value | ((value & low) + low)) & ~low : value));
  } else {
    const auto exact = static_cast<double>(value);
    const auto nearest = static_cast<float>(exact);
    const bool above = nearest > exact;
    const bool below = nearest < exact;
    const auto rounded_away = static_cast<uint32>(exact < 0 ? below : above);
    return bit_cast<float>((bit_cast<uint32>(nearest) - rounded_away) |
                           static_cast<uint32>(above || below));
  }
}

// The hardware converts numbers, but would lose the sign and payload of a NaN.

TENON_DEVICE float widen(float16 value) {
  const auto extended = static_cast<uint32>(static_cast<int16>(value.bits));
  const auto not_finite = bit_cast<float>(extended << 13 | 0x7F800000U);
#if defined(TENON_CUDA)
  float number;
  asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(value.bits));
  return number == number ? number : not_finite;
#elif defined(TENON_HIP)
  const auto number = static_cast<float>(bit_cast<_Float16>(value.bits));
  return number == number ? number : not_finite;
#else
  if ((value.bits & 0x7C00U) == 0x7C00U) return not_finite;
  return bit_cast<float>(extended << 13 & 0x8FFFFFFFU) * 0x1p112F;
#endif
}

TENON_DEVICE float widen(bfloat16 value) { return bit_cast<float>(uint32{value.bits} << 16); }

/// Rounds to a 16-bit float. A NaN gives some NaN.
template <class Half>
TENON_DEVICE Half round_to(float value) {
  [[maybe_unused]] const auto bits = bit_cast<uint32>(value);
  uint16 result;
  if constexpr (is_same<Half, bfloat16>) {
#if defined(TENON_CUDA) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(value));
#else
    result = value == value ? (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16 : 0x7FFFU;
#endif
  } else {
#if defined(TENON_CUDA)
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(value));
#elif defined(TENON_HIP)
    result = bit_cast<uint16>(static_cast<_Float16>(value));
#else
    const uint32 rest = bits & 0x7FFFFFFFU;
    uint32 size = (rest - 0x38000000U + 0xFFFU + (rest >> 13 & 1U)) >> 13;
    // Adding one half leaves a float whose last bit is worth the smallest subnormal.
    if (rest < 0x38800000U) size = bit_cast<uint32>(bit_cast<float>(rest) + 0.5F) - 0x3F000000U;
    if (rest >= 0x47800000U) size = 0x7C00U;
    result = value == value ? (bits >> 16 & 0x8000U) | size : 0x7FFFU;
#endif
  }
  return {result};
}

template <class Half>
TENON_DEVICE Half narrow(float value) {
  const auto bits = bit_cast<uint32>(value);
  const uint32 nan = is_same<Half, bfloat16>
                         ? bits >> 16 | 0x40U
                         : (bits >> 16 & 0x8000U) | 0x7E00U | (bits >> 13 & 0x3FFU);
  const Half number = round_to<Half>(value);
  return {value == value ? number.bits : static_cast<uint16>(nan)};
}

}  // namespace gpu

/// Converts between the types of two dtypes, as the host's tenon::cast does. Floating to integer
/// truncates and saturates, and NaN gives 0; integer to integer wraps; complex to real keeps the
/// real part; to bool is "not zero"; narrowing rounds once, to nearest even.
template <class To, class From>
TENON_DEVICE To cast(From value) {
  if constexpr (gpu::is_same<From, bool_>) {
    return cast<To>(static_cast<bool>(value));
  } else if constexpr (gpu::is_same<To, From>) {
    return value;
  } else if constexpr (gpu::is_complex<From>) {
    if constexpr (gpu::is_complex<To>) {
      return To(cast<gpu::RealOf<To>>(value.real()), cast<gpu::RealOf<To>>(value.imag()));
    } else if constexpr (gpu::is_bool<To>) {
      return value.real() != 0 || value.imag() != 0;
    } else {
      return cast<To>(value.real());
    }
  } else if constexpr (gpu::is_half<From>) {
    return cast<To>(gpu::widen(value));
  } else if constexpr (gpu::is_bool<To>) {
    return value != 0;
  } else if constexpr (gpu::is_complex<To>) {
    return To(cast<gpu::RealOf<To>>(value), 0);
  } else if constexpr (gpu::is_half<To>) {
    return gpu::narrow<To>(gpu::narrow_to_odd(value));
  } else if constexpr (gpu::is_floating<From> && gpu::is_integer<To>) {
    // One past the largest integer is a power of two, which From holds exactly.
    constexpr From past_highest = static_cast<From>(gpu::highest<To> / 2 + 1) * 2;
    if (value >= past_highest) return gpu::highest<To>;
    if (value > static_cast<From>(gpu::lowest<To>)) return static_cast<To>(value);
    return value < 0 ? gpu::lowest<To> : To{0};
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tenon
