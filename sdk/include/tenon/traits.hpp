// Element types at compile time: from a C++ type to its dtype and back.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <tenon/dtype.hpp>
#include <tenon/half.hpp>
#include <tuple>
#include <type_traits>

namespace tenon {

/// Maps a C++ type to the dtype with the same bits. One specialisation adds a host's own type:
///
///     template <> struct tenon::DTypeOf<MyHalf> { static constexpr DType value = DType::float16;
///     };
template <class T>
struct DTypeOf {};

namespace detail {

template <DType dtype>
using DTypeConstant = std::integral_constant<DType, dtype>;

using ElementTypes = std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                                std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, float16,
                                bfloat16, float, double, std::complex<float>, std::complex<double>>;

/// std::complex and its likenesses, such as thrust::complex, known without their headers.
template <class T, class Part>
concept ComplexOf = std::same_as<typename T::value_type, Part> && sizeof(T) == 2 * sizeof(Part) &&
                    requires(const T& number) {
                      { number.real() } -> std::convertible_to<Part>;
                      { number.imag() } -> std::convertible_to<Part>;
                    };

}  // namespace detail

template <std::integral T>
  requires(sizeof(T) <= 8)
struct DTypeOf<T> : detail::DTypeConstant<DType{(std::is_signed_v<T> ? TENON_INT8 : TENON_UINT8) +
                                                std::countr_zero(sizeof(T))}> {};
template <>
struct DTypeOf<bool> : detail::DTypeConstant<DType::bool_> {};
template <>
struct DTypeOf<float16> : detail::DTypeConstant<DType::float16> {};
template <>
struct DTypeOf<bfloat16> : detail::DTypeConstant<DType::bfloat16> {};
template <>
struct DTypeOf<float> : detail::DTypeConstant<DType::float32> {};
template <>
struct DTypeOf<double> : detail::DTypeConstant<DType::float64> {};
template <detail::ComplexOf<float> T>
struct DTypeOf<T> : detail::DTypeConstant<DType::complex64> {};
template <detail::ComplexOf<double> T>
struct DTypeOf<T> : detail::DTypeConstant<DType::complex128> {};

/// A type, const or not, that has a dtype.
template <class T>
concept Element = requires { DTypeOf<std::remove_cv_t<T>>::value; } &&
                  sizeof(T) == size_of(DTypeOf<std::remove_cv_t<T>>::value);

/// The dtype of a C++ type.
template <Element T>
inline constexpr DType dtype_of = DTypeOf<std::remove_cv_t<T>>::value;

/// The C++ type of a dtype.
template <DType dtype>
using type_of = std::tuple_element_t<static_cast<std::size_t>(dtype), detail::ElementTypes>;

/// The type of a complex type's parts; any other is its own.
template <Element T>
using real_of =
    std::conditional_t<dtypes::complex.contains(dtype_of<T>), type_of<real_dtype(dtype_of<T>)>, T>;

/// Calls `body.template operator()<T>()` for the C++ type of each dtype in `set`.
template <TenonDTypeSet set = dtypes::all.bits(), class Body>
constexpr void for_each_type(Body&& body) {
  const auto step = [&]<DType dtype>() {
    if constexpr (DTypeSet(set).contains(dtype)) body.template operator()<type_of<dtype>>();
  };
  [&]<std::size_t... i>(std::index_sequence<i...>) {
    (step.template operator()<all_dtypes[i]>(), ...);
  }(std::make_index_sequence<all_dtypes.size()>{});
}

/// Calls `body.template operator()<T>()` for the C++ type of `dtype`, which must be in `set`.
template <TenonDTypeSet set = dtypes::all.bits(), class Body>
constexpr void visit_type(DType dtype, Body&& body) {
  if (!DTypeSet(set).contains(dtype)) {
    throw Error(ErrorCode::dtype, to_string(dtype) + " is not supported here");
  }
  for_each_type<set>([&]<class T>() {
    if (dtype == dtype_of<T>) body.template operator()<T>();
  });
}

}  // namespace tenon
