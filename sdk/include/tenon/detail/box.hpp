// C++ values as the C ABI's boxed values. A box points into the value that it was made from.
#pragma once

#include <bit>
#include <optional>
#include <span>
#include <string>
#include <tenon/tensor.hpp>
#include <vector>

namespace tenon::detail {

inline TenonValue box_of_kind(TenonKind kind) noexcept {
  TenonValue value{};
  value.kind = kind;
  return value;
}

template <Element T>
TenonValue box(const T& number) noexcept {
  constexpr DType dtype = dtype_of<T>;
  const auto canonical = std::bit_cast<type_of<dtype>>(number);
  TenonValue value{};
  if constexpr (dtypes::complex.contains(dtype)) {
    value.kind = TENON_KIND_COMPLEX;
    value.as.parts[0] = canonical.real();
    value.as.parts[1] = canonical.imag();
  } else if constexpr (dtypes::floating.contains(dtype)) {
    value.kind = TENON_KIND_REAL;
    value.as.real = canonical;
  } else if constexpr (dtype == DType::uint64) {
    value.kind = canonical > INT64_MAX ? TENON_KIND_UNSIGNED : TENON_KIND_INTEGER;
    value.as.natural = canonical;
  } else {
    value.kind = dtype == DType::bool_ ? TENON_KIND_BOOL : TENON_KIND_INTEGER;
    value.as.integer = +canonical;
  }
  return value;
}

inline TenonValue box(const TenonValue& value) noexcept { return value; }
inline TenonValue box(std::nullopt_t) noexcept { return {}; }

inline TenonValue box(const char* text) noexcept {
  TenonValue value = box_of_kind(TENON_KIND_TEXT);
  value.as.text = text;
  return value;
}

inline TenonValue box(const std::string& text) { return box(whole_text(text)); }

inline TenonValue box(std::span<const std::int64_t> integers) noexcept {
  TenonValue value = box_of_kind(TENON_KIND_INTEGERS);
  value.as.integers = {integers.data(), integers.size()};
  return value;
}

inline TenonValue box(const std::vector<std::int64_t>& integers) noexcept {
  return box(std::span(integers));
}

inline TenonValue box(const Shape& shape) noexcept {
  return box(std::span(shape.data(), shape.size()));
}

template <std::same_as<Axis> One>
TenonValue box(const One& axis) noexcept {
  return box(std::int64_t{axis});
}

inline TenonValue box(const Axes& axes) noexcept {
  return axes.all() ? TenonValue{} : box(axes.list());
}

inline TenonValue box(const std::vector<double>& reals) noexcept {
  TenonValue value = box_of_kind(TENON_KIND_REALS);
  value.as.reals = {reals.data(), reals.size()};
  return value;
}

inline TenonValue box(DType dtype) noexcept {
  TenonValue value = box_of_kind(TENON_KIND_DTYPE);
  value.as.dtype = static_cast<TenonDType>(dtype);
  return value;
}

inline TenonValue box(const Device& device) noexcept {
  TenonValue value = box_of_kind(TENON_KIND_DEVICE);
  value.as.device = device.raw();
  return value;
}

/// A tensor that is not defined is boxed as none.
inline TenonValue box(const Tensor& tensor) noexcept {
  return {tensor.defined() ? TENON_KIND_TENSOR : TENON_KIND_NONE, {.tensor = tensor.raw()}};
}

template <class T>
TenonValue box(const std::optional<T>& optional) {
  return optional ? box(*optional) : TenonValue{};
}

}  // namespace tenon::detail
