// The C++ types that an attribute can have: the kind of each, and how to read it from a box.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <tenon/value.hpp>
#include <utility>
#include <vector>

namespace tenon::detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class T, class... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

/// Whether the type can stand for an attribute that is none.
template <class T>
inline constexpr bool takes_none = is_optional<T> || std::same_as<T, Axes>;

template <class T>
constexpr TenonKind kind_of() {
  if constexpr (is_optional<T>) {
    return kind_of<typename T::value_type>();
  } else if constexpr (std::integral<T>) {
    return std::same_as<T, bool> ? TENON_KIND_BOOL : TENON_KIND_INTEGER;
  } else if constexpr (std::floating_point<T>) {
    return TENON_KIND_REAL;
  } else if constexpr (OneOf<T, std::complex<float>, std::complex<double>>) {
    return TENON_KIND_COMPLEX;
  } else if constexpr (OneOf<T, std::string, std::string_view, const char*>) {
    return TENON_KIND_TEXT;
  } else if constexpr (OneOf<T, Shape, Axes, std::vector<std::int64_t>>) {
    return TENON_KIND_INTEGERS;
  } else if constexpr (std::same_as<T, std::vector<double>>) {
    return TENON_KIND_REALS;
  } else if constexpr (OneOf<T, DType, Device>) {
    return std::same_as<T, DType> ? TENON_KIND_DTYPE : TENON_KIND_DEVICE;
  } else {
    static_assert(std::same_as<T, Scalar>,
                  "an attribute is a bool, a number, a Scalar, a string, a Shape, Axes, a "
                  "std::vector of int64_t or double, a DType, a Device, or a std::optional of one");
    return TENON_KIND_SCALAR;
  }
}

/// A kind as messages name it.
constexpr const char* describe_kind(TenonKind kind) {
  constexpr const char* names[] = {"none",
                                   "a bool",
                                   "an integer",
                                   "an integer past 2^63",
                                   "a real number",
                                   "a complex number",
                                   "text",
                                   "a list of integers",
                                   "a list of real numbers",
                                   "a dtype",
                                   "a device",
                                   "a tensor",
                                   "a number"};
  return kind >= 0 && kind <= TENON_KIND_SCALAR ? names[kind] : "an unknown kind of value";
}

/// Reads a value that has T's kind. `name` is for the error if T is too narrow for it.
template <class T>
T unbox(const TenonValue& value, [[maybe_unused]] const char* name) {
  constexpr TenonKind kind = kind_of<T>();
  if constexpr (takes_none<T>) {
    if (value.kind == TENON_KIND_NONE) return {};
  }
  if constexpr (is_optional<T>) {
    return unbox<typename T::value_type>(value, name);
  } else if constexpr (kind == TENON_KIND_BOOL) {
    return value.as.integer != 0;
  } else if constexpr (kind == TENON_KIND_INTEGER) {
    if (!std::in_range<T>(value.as.integer)) {
      throw Error(ErrorCode::out_of_range, std::string("\"") + name + "\" is " +
                                               std::to_string(value.as.integer) +
                                               ", which does not fit " + to_string(dtype_of<T>));
    }
    return static_cast<T>(value.as.integer);
  } else if constexpr (kind == TENON_KIND_REAL) {
    return static_cast<T>(value.as.real);
  } else if constexpr (kind == TENON_KIND_COMPLEX) {
    return T(std::complex(value.as.parts[0], value.as.parts[1]));
  } else if constexpr (kind == TENON_KIND_TEXT) {
    return value.as.text;
  } else if constexpr (OneOf<T, Shape, Axes>) {
    return std::span(value.as.integers.data, value.as.integers.count);
  } else if constexpr (kind == TENON_KIND_INTEGERS) {
    return T(value.as.integers.data, value.as.integers.data + value.as.integers.count);
  } else if constexpr (kind == TENON_KIND_REALS) {
    return T(value.as.reals.data, value.as.reals.data + value.as.reals.count);
  } else if constexpr (kind == TENON_KIND_DTYPE) {
    return DType{value.as.dtype};
  } else if constexpr (kind == TENON_KIND_DEVICE) {
    return Device(value.as.device);
  } else {
    return Scalar(value);
  }
}

}  // namespace tenon::detail
