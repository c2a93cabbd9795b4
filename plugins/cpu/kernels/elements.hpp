// The types in which kernels see elements.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <tenon/traits.hpp>
#include <type_traits>

namespace tenon::cpu {

inline constexpr DTypeSet half_dtypes = DType::float16 | DType::bfloat16;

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

/// How kernels see the elements of the C++ type of a dtype.
template <class T>
using Stored = std::conditional_t<
    std::same_as<T, bool>, Bool,
    std::conditional_t<dtypes::complex.contains(dtype_of<T>), Complex<real_of<T>>, T>>;

/// The same for arithmetic that wraps: signed integers share the code of unsigned ones.
template <class T>
using Wrapping = typename std::conditional_t<std::signed_integral<T>, std::make_unsigned<T>,
                                             std::type_identity<Stored<T>>>::type;

}  // namespace tenon::cpu
