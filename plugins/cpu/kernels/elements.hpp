// The types in which kernels see elements.
#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstdint>
#include <tenon/traits.hpp>
#include <type_traits>

namespace tenon::cpu {

inline constexpr DTypeSet half_dtypes = DType::float16 | DType::bfloat16;
inline constexpr DTypeSet bool_dtype = DType::bool_;
inline constexpr DTypeSet signed_dtypes = dtypes::signed_integer | dtypes::floating;
inline constexpr DTypeSet real_dtypes = dtypes::integer | dtypes::floating;
inline constexpr DTypeSet ordered_dtypes = real_dtypes | DType::bool_;

/// A bool as tensors hold it: any byte but zero is true, which C++ does not allow of its own.
enum class Bool : std::uint8_t {};

constexpr bool is_true(Bool value) { return value != Bool{}; }

/// Unlike std::complex, it has no arithmetic that calls a library, and loops over it vectorise.
template <class T>
struct Complex {
  T re;
  T im;
};

/// A type with more precision than T, in which products of T neither overflow nor underflow.
template <std::floating_point T>
using Wider = std::conditional_t<std::same_as<T, float>, double, long double>;

template <class T>
constexpr std::complex<Wider<T>> widen(Complex<T> z) {
  return {z.re, z.im};
}

template <class T, class Wide>
constexpr Complex<T> narrow(std::complex<Wide> z) {
  return {static_cast<T>(z.real()), static_cast<T>(z.imag())};
}

template <class T>
constexpr bool is_nan(T x) {
  if constexpr (std::floating_point<T>) return std::isnan(x);
  return false;
}

template <class T>
constexpr bool is_nan(Complex<T> z) {
  return std::isunordered(z.re, z.im);
}

/// 1 if a product with a part of a complex number could leave the normal range, or it is NaN.
/// Counting, unlike &&, leaves no branch in a loop.
template <class T>
int is_extreme(T part) {
  constexpr auto bound = static_cast<T>(std::same_as<T, float> ? 0x1p60 : 0x1p500);
  const T magnitude = std::abs(part);
  return (magnitude < bound ? 0 : 1) | ((magnitude < 1 / bound ? 1 : 0) & (part != 0 ? 1 : 0));
}

/// How kernels see the elements of the C++ type of a dtype.
template <class T>
using Stored = std::conditional_t<
    std::same_as<T, bool>, Bool,
    std::conditional_t<dtypes::complex.contains(dtype_of<T>), Complex<real_of<T>>, T>>;

/// The same for arithmetic that wraps: signed integers share the code of unsigned ones.
template <class T>
using Wrapping = typename std::conditional_t<std::signed_integral<T>, std::make_unsigned<T>,
                                             std::type_identity<Stored<T>>>::type;

/// The unsigned integer of a type's size, which is at most 8.
template <class T>
using BitsOf = type_of<DType{TENON_UINT8 + std::countr_zero(sizeof(T))}>;

template <class T>
inline constexpr BitsOf<T> sign_bit = BitsOf<T>{1} << (8 * sizeof(T) - 1);

}  // namespace tenon::cpu
